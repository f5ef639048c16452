"""Where a script stands. Any earlier place would do, since the stored calls bring it forward: so this is a cache."""

import hashlib
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path

from pydantic import ConfigDict, Field

from outlast import __version__
from outlast.activities.playbooks.names import Names, Strand
from outlast.base.home import Home
from outlast.contracts.playbook import Progress
from outlast.contracts.record import Record
from outlast.contracts.transcript import JsonObject
from outlast.playbooks.library import own_file
from outlast.store.session import Session

_DIGEST_BYTES = 32


class Wanted(Record):
    """A call that the script has made, and whose result it has yet to get."""

    name: str
    spot: str | None
    function: str
    arguments: JsonObject
    strand: Strand


class Place(Record):
    model_config = ConfigDict(frozen=False)

    run: str
    revision: int = 0
    wanted: dict[int, Wanted] = Field(default_factory=dict)
    """By Monty's numbers."""
    names: Names = Field(default_factory=Names)
    calls: int = 0
    said: int = 0
    """How many lines it has printed."""
    said_characters: int = 0
    progress: Progress = Field(default_factory=Progress)
    first_jobs: dict[str, str] = Field(default_factory=dict)
    """Why each of the first to end failed. Empty if it did not."""


def load(home: Home, session: Session) -> tuple[Place, bytes | None]:
    """With Monty's dump, unless it is the beginning."""
    play = session.notes.play
    with suppress(OSError, ValueError):
        data = _file(home, session.id).read_bytes()
        digest, content = data[:_DIGEST_BYTES], data[_DIGEST_BYTES:]
        text, _, dump = content.partition(b"\n")
        if digest == _digest(content):
            place = Place.model_validate_json(text)
            if place.run == play.run and place.revision <= play.revision:
                return place, dump
    return Place(run=play.run), None


def save(home: Home, session_id: str, place: Place, dump: bytes) -> None:
    content = b"\n".join([place.model_dump_json().encode(), dump])
    with suppress(OSError):
        staged = _file(home, session_id).with_suffix(".new")
        staged.write_bytes(_digest(content) + content)
        forget(home, session_id)  # ext4 flushes a file that takes another's place.
        staged.rename(_file(home, session_id))


def forget(home: Home, session_id: str) -> None:
    _file(home, session_id).unlink(missing_ok=True)


def _file(home: Home, session_id: str) -> Path:
    return home.folder("playbooks") / session_id


def _digest(content: bytes) -> bytes:
    """Monty trusts a dump, so one that is torn, or from another version, must not be loaded."""
    return hashlib.sha256(_versions() + content).digest()


@cache
def _versions() -> bytes:
    return f"{__version__} {version('pydantic-monty')} {own_file('prelude.py')}".encode()
