"""Backing a home up, and bringing it back. For the command line: none of it needs a store that opens."""
