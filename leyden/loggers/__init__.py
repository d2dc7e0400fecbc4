"""Where metrics go: always a CSV file, and W&B unless it is turned off."""
