"""Decisions only. Nothing here touches a file, a clock, a database or a provider."""
