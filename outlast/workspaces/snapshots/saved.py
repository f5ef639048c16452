"""Where undo and redo keep what they replaced. Neither `gc` nor `delete` removes it: it may be the only copy."""

import time
from pathlib import Path
from secrets import token_hex
from typing import Literal

from outlast.base.home import Home

Verb = Literal["undo", "redo"]


def folder_of(home: Home, session_id: str) -> Path:
    return home.path / "saved" / session_id


def new_folder(home: Home, session_id: str, verb: Verb) -> Path:
    return folder_of(home, session_id) / f"{time.strftime('%Y%m%d-%H%M%S')}-{token_hex(2)}-{verb}"


def pending(home: Home, session_id: str) -> list[Path]:
    """The folders of those that were cut off."""
    return [mark.parent for mark in sorted(folder_of(home, session_id).glob("*/pending"))]


def unfinished(home: Home, session_id: str) -> Verb | None:
    """One that is under way, or was cut off."""
    folders = pending(home, session_id)
    return None if not folders else "redo" if folders[-1].name.endswith("redo") else "undo"


def is_in_place(root: Path) -> bool:
    return root.is_dir() and root.resolve() == root


def half_done(home: Home, session_id: str, root: Path) -> Verb | None:
    """The files may be of two states, with the stage among them, and running this again would sort them out."""
    verb = unfinished(home, session_id)
    return verb if verb and is_in_place(root) else None


def give_up(home: Home, session_id: str) -> None:
    """The copies stay. A later session of the same id must not inherit what was cut off."""
    for folder in pending(home, session_id):
        (folder / "pending").unlink(missing_ok=True)


def reminder(home: Home, session_id: str = "") -> str:
    """What to tell someone who is cleaning up. Empty if nothing has been saved."""
    folder = folder_of(home, session_id)
    depth = "*" if session_id else "*/*"
    if not any(any(folder.glob(f"{depth}/{name}")) for name in ("files", "outside")):
        return ""
    return f"What undo and redo replaced is kept in {folder}. It may be the only copy, so outlast never removes it."
