"""Optimizers, and the strings that name them."""
