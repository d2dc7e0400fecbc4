"""Layers and ways of running them that tasks share. Plain torch."""
