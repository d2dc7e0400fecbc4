"""Translation's batches, subwords and placeholders."""
