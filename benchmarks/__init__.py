"""Leyden beside each field's own toolkit. docs/results.md has the method."""
