"""What one task's model and its data both need, in a package for each task."""
