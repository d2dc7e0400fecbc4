"""Decoding pictures, and their batches."""
