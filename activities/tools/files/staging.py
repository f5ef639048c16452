"""New bytes, set beside their files in folders that are named for one attempt. These methods block.

A change lands by a rename out of such a folder, or for a deletion, into it. The next attempt takes the
folders over by renaming them, so whatever a stalled attempt does afterwards finds nothing to act on.
"""

import fcntl
import hashlib
import os
import shutil
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal

from outlast.base import durable, faults
from outlast.contracts.record import Record

Progress = Literal["landed", "ready", "overtaken", "unknown"]


class Staged(Record):
    path: Path
    beside: Path
    """The nearest folder that existed."""
    before: str | None
    after: str | None
    """Hashes. None where there is no file."""


def digest(data: bytes | None) -> str | None:
    return None if data is None else hashlib.sha256(data).hexdigest()


class Stage:
    def __init__(self, call_id: str, token: int, changes: Sequence[Staged]) -> None:
        self._call_id = call_id
        self._token = token
        self._changes = changes
        self._places = {change.beside for change in changes}

    def fill(self, index: int, data: bytes | None, like: Path) -> None:
        """Stage one change, with the mode and owner of the file `like`, if there is one."""
        slot = self._slot(index)
        slot.parent.mkdir(exist_ok=True)
        if data is not None:
            with slot.open("wb") as file:
                if like.exists():
                    with suppress(PermissionError):
                        os.fchown(file.fileno(), like.stat().st_uid, like.stat().st_gid)
                    shutil.copymode(like, slot)
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
        durable.sync(slot.parent)

    def take_over(self, noted_token: int) -> None:
        """Upwards, so that a stalled attempt cannot move a folder behind our back."""
        for place in self._places:
            for token in range(noted_token, self._token):
                with suppress(FileNotFoundError):
                    self._folder(place, token).rename(self._folder(place, self._token))

    def progress(self, index: int) -> Progress:
        change, slot = self._changes[index], self._slot(index)
        if slot.with_suffix(".writing").exists():
            return "ready"
        now = digest(change.path.read_bytes() if change.path.is_file() else None)
        still_staged = slot.exists() if change.after else not slot.exists()
        if now == change.after or (slot.parent.exists() and not still_staged):
            return "landed"
        if not slot.parent.exists():
            return "unknown"
        return "ready" if now == change.before else "overtaken"

    def land(self, index: int) -> None:
        change, slot = self._changes[index], self._slot(index)
        if change.after is None:
            change.path.rename(slot)
        elif slot.with_suffix(".writing").exists() or (change.before and change.path.stat().st_nlink > 1):
            _overwrite(change.path, slot)
        else:
            slot.stat()  # A fenced attempt makes no folders either.
            change.path.parent.mkdir(parents=True, exist_ok=True)
            slot.replace(change.path)
        durable.sync(change.path.parent)
        faults.reach("file.landed")

    def clear(self, tokens: Iterable[int] | None = None) -> None:
        """Remove this attempt's folders, or those of the given attempts."""
        for token in [self._token] if tokens is None else tokens:
            for place in self._places:
                shutil.rmtree(self._folder(place, token), ignore_errors=True)

    def _slot(self, index: int) -> Path:
        return self._folder(self._changes[index].beside, self._token) / str(index)

    def _folder(self, place: Path, token: int) -> Path:
        return place / f".outlast-{self._call_id}-{token}"


def _overwrite(path: Path, slot: Path) -> None:
    """A rename would part a file from its other hard links. The staged bytes stay until the write is whole."""
    writing = slot.with_suffix(".writing")
    with path.open("r+b") as file:
        fcntl.flock(file, fcntl.LOCK_EX)  # The next attempt waits here for one that stalls past this point.
        if not writing.exists():
            slot.rename(writing)
            durable.sync(slot.parent)
        file.write(writing.read_bytes())
        faults.reach("file.torn")
        file.truncate()
        file.flush()
        os.fsync(file.fileno())
        writing.unlink()
