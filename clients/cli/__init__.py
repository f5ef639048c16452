"""The `outlast` command: a thin layer over the SDK."""
