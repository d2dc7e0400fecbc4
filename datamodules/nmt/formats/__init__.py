"""Files that hold all the sides of a parallel text: TSV, CSV, JSON, JSON Lines and TMX."""
