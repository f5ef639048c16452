"""Every file that a project brings or names passes here before it is opened."""

import os
from collections.abc import Callable
from pathlib import Path

from outlast.config.trust import Reason


class Gate:
    def __init__(self, root: Path, may_read: Callable[[Path], bool]) -> None:
        self._root = root
        self._may_read = may_read
        """By the person's own rules."""
        self._trusted: set[Path] = set()
        self.refused: dict[Path, Reason] = {}

    def admits(self, path: Path, named_at: str | None = None) -> bool:
        """Without `named_at`, the file was found in its usual place."""
        real, where = Path(os.path.realpath(path)), named_at or str(path)
        if not real.is_relative_to(self._root):
            reason = Reason(where, f"reads {real}, outside the project")
        elif (named_at or real != path) and not self._may_read(real):
            reason = Reason(where, f"reads {real}, which the rules guard", unasked_before=real == path)
        else:
            return True
        if real not in self._trusted:
            self.refused.setdefault(real, reason)
        return real in self._trusted

    def is_diverted(self, path: Path) -> bool:
        """Whether a link of the project's decides where a path of the person's leads."""
        steps = (step for step in (path, *path.parents) if step.is_symlink())
        return any(Path(os.path.realpath(step.parent)).is_relative_to(self._root) for step in steps)

    def open(self) -> None:
        """To those that it has refused so far."""
        self._trusted |= self.refused.keys()
        self.refused = {}
