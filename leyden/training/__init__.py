"""Lightning's trainer, and what makes its runs exact, safe and distributed."""
