"""Text, atomic files, the checkpoint format and the run folder."""
