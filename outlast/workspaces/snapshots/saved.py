"""Where undo and redo keep what they replaced. Neither `gc` nor `delete` removes it: it may be the only copy."""

import time
from pathlib import Path
from secrets import token_hex

from outlast.base.home import Home


def folder_of(home: Home, session_id: str) -> Path:
    return home.path / "saved" / session_id


def new_folder(home: Home, session_id: str, verb: str) -> Path:
    return folder_of(home, session_id) / f"{time.strftime('%Y%m%d-%H%M%S')}-{token_hex(2)}-{verb}"


def pending(home: Home, session_id: str) -> list[Path]:
    """The folders of those that were cut off."""
    return [mark.parent for mark in sorted(folder_of(home, session_id).glob("*/pending"))]


def reminder(home: Home, session_id: str = "") -> str:
    """What to tell someone who is cleaning up. Empty if nothing has been saved."""
    folder = folder_of(home, session_id)
    depth = "*" if session_id else "*/*"
    if not any(any(folder.glob(f"{depth}/{name}")) for name in ("files", "outside")):
        return ""
    return f"What undo and redo replaced is kept in {folder}. It may be the only copy, so it is yours to remove."
