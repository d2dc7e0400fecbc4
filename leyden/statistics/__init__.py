"""Intervals and paired tests, from each test item's statistics. Nothing here imports torch."""
