"""SQLite databases as files: checking them, copying them, and setting them aside. These functions block."""

import os
import shutil
import sqlite3
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

from outlast.base.text import one_line

_COMPANIONS = ("-wal", "-shm", "-journal")
_NOT_DAMAGE = ("SQLITE_BUSY", "SQLITE_LOCKED", "SQLITE_CANTOPEN", "SQLITE_READONLY", "SQLITE_FULL", "SQLITE_IOERR")


def identity(file: Path) -> int | None:
    """It changes when another file takes this one's name."""
    with suppress(OSError):
        return file.stat().st_ino
    return None


def read_only(file: Path) -> closing[sqlite3.Connection]:
    return closing(sqlite3.connect(f"{file.absolute().as_uri()}?mode=ro", uri=True, timeout=30))


def damage_in(file: Path, *, thorough: bool = False) -> str | None:
    """`thorough` compares the indexes with their tables too."""
    if not file.stat().st_size:  # Opening it would delete its -wal.
        return "the file is empty"
    try:
        with read_only(file) as database:
            (verdict,) = database.execute(f"PRAGMA {'integrity' if thorough else 'quick'}_check(1)").fetchone()
            has_tables = database.execute("SELECT 1 FROM sqlite_master").fetchone()
    except (sqlite3.Error, UnicodeDecodeError) as error:
        return None if getattr(error, "sqlite_errorname", "").startswith(_NOT_DAMAGE) else one_line(str(error), 150)
    if verdict != "ok":
        return one_line(verdict.removeprefix("*** in database main ***"), 150)
    return None if has_tables else "it has no tables"


def copy(file: Path, to: Path) -> None:
    """As of one moment, whoever is writing."""
    to.touch(mode=0o600)
    with read_only(file) as source, closing(sqlite3.connect(to)) as target:
        source.backup(target)


def companions(file: Path) -> list[Path]:
    return [path for ending in _COMPANIONS if (path := file.with_name(file.name + ending)).exists()]


def new_shelf(home: Path) -> Path:
    """A folder for what is set aside now. Nothing ever removes it."""
    (shelves := home / "set-aside").mkdir(mode=0o700, exist_ok=True)
    return Path(tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=shelves))


def set_aside(file: Path, shelf: Path, replacement: Path | None = None) -> Path:
    """Its log goes with it: SQLite would apply that to whichever file next has the name."""
    kept = shelf / file.name
    if replacement and file.is_file():  # The name is never free, or a client could start a new database under it.
        try:
            os.link(file, kept)
        except OSError:
            shutil.copy2(file, kept)
    elif file.exists():
        shutil.move(file, kept)
    for companion in companions(file):
        shutil.move(companion, shelf / companion.name)
    if replacement:
        replacement.replace(file)
    return kept
