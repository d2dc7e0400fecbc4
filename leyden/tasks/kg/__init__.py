"""A knowledge graph's triples and queries."""
