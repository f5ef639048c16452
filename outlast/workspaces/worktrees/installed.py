"""Caches and installed packages, which their tools can make again."""

from functools import lru_cache
from pathlib import Path

_CACHES = {".mypy_cache", ".pytest_cache", ".ruff_cache"}
# What an installer writes last. A file that is newer was written by someone else.
_NODE_RECEIPTS = (".package-lock.json", ".modules.yaml", ".yarn-integrity", ".yarn-state.yml")
_PYTHON_RECEIPTS = ("pyvenv.cfg", "bin/[aA]ctivate*", "lib/*/site-packages/*.dist-info/RECORD")


def holds_packages(folder: Path) -> bool:
    return folder.name == "node_modules" or (folder / "pyvenv.cfg").exists()


class Installed:
    """Judges the ignored files of one folder."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._packages_of = lru_cache(maxsize=None)(self._find_packages)
        self._receipts_of = lru_cache(maxsize=None)(self._find_receipts)

    def is_package(self, name: str) -> bool:
        """Such a file belongs where it was installed, and is not to be mixed into another installation."""
        return self._packages_of(Path(name).parent) is not None

    def can_be_made_again(self, name: str) -> bool:
        path = Path(name)
        if _CACHES.intersection(path.parts[:-1]) or (path.parent.name == "__pycache__" and path.suffix == ".pyc"):
            return True
        if (packages := self._packages_of(path.parent)) is None:
            return False
        receipts, installed = self._receipts_of(packages)
        return self._root / path in receipts or (self._root / path).lstat().st_mtime_ns < installed

    def _find_packages(self, folder: Path) -> Path | None:
        if not folder.parts:
            return None
        return self._packages_of(folder.parent) or (folder if holds_packages(self._root / folder) else None)

    def _find_receipts(self, packages: Path) -> tuple[set[Path], int]:
        patterns = _NODE_RECEIPTS if packages.name == "node_modules" else _PYTHON_RECEIPTS
        receipts = {path for pattern in patterns for path in (self._root / packages).glob(pattern)}
        return receipts, max((path.lstat().st_ctime_ns for path in receipts), default=0)
