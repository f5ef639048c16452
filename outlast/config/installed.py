"""The plugins that installed packages offer."""

import sys
from functools import lru_cache
from importlib.metadata import EntryPoints, entry_points
from pathlib import Path


def installed_plugins() -> EntryPoints:
    return _found(tuple((folder, folder.stat().st_mtime_ns) for folder in map(Path, sys.path) if folder.is_dir()))


@lru_cache(maxsize=1)
def _found(_folder_stamps: object) -> EntryPoints:
    """To find them reads a file of every package. An install changes a folder on the path."""
    return entry_points(group="outlast.plugins")
