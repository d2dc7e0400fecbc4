"""Reading settings: YAML, schedules, their names, and what they may import."""
