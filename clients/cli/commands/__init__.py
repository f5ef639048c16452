"""The commands, grouped by subject. Each module lists its own in `COMMANDS`."""
