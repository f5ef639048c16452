"""The embedded stack: Temporal's dev server and a worker, under a supervisor. One for each home."""
