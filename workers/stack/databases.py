"""The stack's two database files. Jobs need nothing from Temporal's, so a bad one is replaced."""

import os
import re
from contextlib import suppress
from pathlib import Path

from outlast.base.home import Home
from outlast.store import files

_COMPLAINT = re.compile(rb"malformed|not a database|no such table|readonly database")


def of_temporal(home: Home) -> Path:
    return home.path / "temporal.db"


def fault_of_temporal(home: Home) -> str | None:
    file = of_temporal(home)
    if not file.exists():
        return "the file is missing, and its log is still there" if files.companions(file) else None
    if not (file.is_file() and os.access(file, os.R_OK | os.W_OK)):
        return "it cannot be written"
    return files.damage_in(file)


def retire_temporal(home: Home, cause: str) -> str:
    """While Temporal is down. Returns what to tell the person."""
    kept = files.set_aside(of_temporal(home), files.new_shelf(home.path))
    return (
        f"Temporal's database cannot be used ({cause}), and is now {kept}. Jobs go on from the store, with a new one."
    )


class FileWatch:
    """Notices that another file has been put in the place of a database that is open."""

    def __init__(self, file: Path) -> None:
        self.file = file
        self._log = file.with_name(f"{file.name}-wal")
        self._seen: int | None = None
        self._seen_log: int | None = None

    def is_replaced(self) -> bool:
        if (now := files.identity(self.file)) is None:
            return False
        if self._seen not in (None, now):
            return True
        self._seen, self._seen_log = now, files.identity(self._log)
        return False

    def begin_again(self, home: Home) -> None:
        """Once nothing has the old file open. SQLite would apply that file's log to the new one."""
        if self.is_replaced() and self._seen_log and files.identity(self._log) == self._seen_log:
            shelf = files.new_shelf(home.path)
            for companion in files.companions(self.file):
                with suppress(FileNotFoundError):
                    companion.rename(shelf / companion.name)
        self._seen = self._seen_log = None


class LogWatch:
    """Temporal does not exit when its database goes bad. It only says so."""

    def __init__(self, log: Path) -> None:
        self._log = log
        self._read = log.stat().st_size if log.exists() else 0

    def has_complained(self) -> bool:
        with suppress(OSError), self._log.open("rb") as log:
            log.seek(self._read)
            news = log.read()
            self._read += len(news)
            return bool(_COMPLAINT.search(news))
        return False
