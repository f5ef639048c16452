"""Earlier versions of a workspace's files, in a git store of our own. The person's repository is never touched."""

from outlast.workspaces.snapshots.archive import Archive
from outlast.workspaces.snapshots.records import ABSENT, Change, FileDiff, Snapshot

__all__ = ["ABSENT", "Archive", "Change", "FileDiff", "Snapshot"]
