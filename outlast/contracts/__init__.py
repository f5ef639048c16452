"""What workflows and activities say to each other: ids and small values, never content."""
