"""Running a W&B sweep file with no server. Nothing here imports torch."""
