"""How jobs and lists look in a terminal or a pipe."""
