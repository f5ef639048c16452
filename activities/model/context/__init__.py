"""Keeping requests inside the model's window. The transcript itself is only ever added to."""
