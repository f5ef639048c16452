"""Follows the permissions of what is in the private index, without looking at every file in every scan."""

import json
import os
import stat
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from outlast.workspaces.snapshots.records import Permissions, searchable

# git tells the times of changes apart only by the second.
_RECENT_SECONDS = 2


@dataclass
class PermissionIndex:
    usual: int | None = None
    """None until every file has been looked at."""
    unusual: dict[str, int] = field(default_factory=dict)
    folders: list[str] = field(default_factory=list)
    recent: list[str] = field(default_factory=list)
    """Files on which git could miss a `chmod`, so the next scan looks at them again."""

    @classmethod
    def load(cls, file: Path) -> Self:
        try:
            return cls(**json.loads(file.read_bytes()))
        except (OSError, ValueError, TypeError):
            return cls()

    def save(self, file: Path) -> None:
        if self != self.load(file):
            staged = file.with_suffix(".new")
            staged.write_text(json.dumps(vars(self)))
            staged.replace(file)

    def update(self, root: Path, looked_at: Mapping[str, os.stat_result | None], since: float) -> Permissions:
        """`looked_at` has None for a file that is not in the index. `since`: when the looking began."""
        files = {name: status for name, status in looked_at.items() if status and stat.S_ISREG(status.st_mode)}
        if self.usual is None:
            counts = Counter(status.st_mode & 0o666 for status in files.values())
            self.usual = max(counts, key=counts.__getitem__, default=0o644)
        for name in looked_at:
            self.unusual.pop(name, None)
        for name, status in files.items():
            bits = stat.S_IMODE(status.st_mode)
            if bits != (searchable(self.usual) if bits & stat.S_IXUSR else self.usual):
                self.unusual[name] = bits
        horizon = since - _RECENT_SECONDS
        self.recent = [name for name, status in files.items() if status.st_ctime > horizon]
        folders = self._folders(root, [name for name, status in looked_at.items() if status])
        self.folders = sorted(folders)
        unusual = {f"{name}/": bits for name, bits in folders.items() if bits != searchable(self.usual)}
        return Permissions(usual=self.usual, files=self.unusual | unusual)

    def _folders(self, root: Path, files: list[str]) -> dict[str, int]:
        names = set(self.folders)
        for file in files:
            name = file
            while (name := name.rpartition("/")[0]) and name not in names:
                names.add(name)
        found = ((name, folder_permissions(f"{root}/{name}")) for name in names)
        return {name: bits for name, bits in found if bits is not None}


def folder_permissions(path: str | Path) -> int | None:
    try:
        mode = os.lstat(path).st_mode
    except OSError:
        return None
    return stat.S_IMODE(mode) if stat.S_ISDIR(mode) else None
