"""Reads OpenCode's configuration and our own into `Settings`."""
