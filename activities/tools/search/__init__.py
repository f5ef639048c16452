"""Finding files and text, with ripgrep."""

from outlast.activities.tools.search.tools import Glob, Grep, List

__all__ = ["Glob", "Grep", "List"]
