"""Leyden's side of each benchmark, and the data that both sides read."""
