"""Small data sets generated from a seed, for the recipes that work offline."""
