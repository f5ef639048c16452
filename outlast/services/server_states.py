"""How the language servers and MCP servers are doing, told by the process that runs them to any other in the home.

Each state is a file that its writer keeps locked, so that it stops counting when that process dies.
"""

import fcntl
import secrets
import time
from contextlib import suppress
from pathlib import Path
from typing import IO, Literal

from outlast.base.home import Home
from outlast.contracts.record import Record
from outlast.workspaces.snapshots.records import AnyPath

Kind = Literal["lsp", "mcp"]
Status = Literal["connected", "failed", "needs_auth"]


class ServerState(Record):
    kind: Kind
    name: str
    root: AnyPath
    status: Status
    error: str = ""


class StateFile:
    """That of one server. It is only for showing, so a full disk does not stand in the server's way."""

    def __init__(self, home: Home, kind: Kind, name: str, root: Path) -> None:
        self._home = home
        self._subject = {"kind": kind, "name": name, "root": root}
        self._held: tuple[Path, IO[str]] | None = None
        self._is_closed = False

    def tell(self, status: Status, error: str = "") -> None:
        if self._is_closed:
            return
        state = ServerState.model_validate(self._subject | {"status": status, "error": error})
        earlier, self._held = self._held, None
        with suppress(OSError):
            # Under a new name each time, since a reader removes what it finds unlocked.
            staged = self._home.folder("servers") / f"{time.time_ns()}-{secrets.token_hex(4)}"
            self._held = staged, (file := staged.open("w", encoding="utf-8"))
            fcntl.flock(file, fcntl.LOCK_EX)
            file.write(state.model_dump_json())
            file.flush()
            self._held = staged.rename(staged.with_suffix(".json")), file
        _withdraw(earlier)

    def close(self) -> None:
        _withdraw(self._held)
        self._held, self._is_closed = None, True


def server_states(home: Home, kind: Kind, root: Path) -> dict[str, ServerState]:
    """By name. Jobs with different environments each have their own server: one that works counts, else the latest."""
    states = (_read(path) for path in sorted((home.path / "servers").glob("*.json")))
    here = [state for state in states if state and (state.kind, state.root) == (kind, root)]
    return {state.name: state for state in sorted(here, key=lambda state: state.status == "connected")}


def _read(path: Path) -> ServerState | None:
    with suppress(OSError, ValueError), path.open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return ServerState.model_validate_json(file.read())
        path.unlink()
    return None


def _withdraw(held: tuple[Path, IO[str]] | None) -> None:
    if held:
        with suppress(OSError), held[1]:
            held[0].unlink()
