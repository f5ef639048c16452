"""Processes: the worker, and the embedded stack that keeps it running."""
