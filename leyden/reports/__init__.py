"""Self-contained HTML pages about runs, made from their folders without torch."""
