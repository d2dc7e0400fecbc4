"""The path model. `network.py` has the search, and `tracing.py` finds the paths behind a score."""
