"""A keeper as any attempt sees it: all that there is to know is in its folder. These methods block."""

import fcntl
import marshal
import math
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import psutil

from outlast.activities.keeper import processes
from outlast.base import durable

_SCRIPT = Path(__file__).with_name("script.py")
_SWEEPS = 5


@dataclass(frozen=True)
class Launch:
    argv: Sequence[str]
    directory: Path
    environment: Mapping[str, str]
    timeout: float = math.inf


@dataclass(frozen=True)
class Ending:
    code: int | None
    """Negative for a signal. None if the keeper ended the command at its timeout."""


class Keeper:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.output = folder / "output"

    def prepare(self) -> None:
        """Once the ledger says that this was done, a missing folder means "unknown", never "not started"."""
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        (self.folder / "lock").touch()
        durable.sync(self.folder.parent)

    def state(self) -> Ending | Literal["not started", "running", "unknown"]:
        try:
            with (self.folder / "lock").open() as lock:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
                # While this lock is held, no keeper can start or finish.
                if not (self.folder / "started").exists():
                    return "not started" if len(list(self.folder.iterdir())) == 1 else "unknown"
                ending = (self.folder / "exit").read_text()
                return Ending(None if ending == "timeout" else int(ending))
        except BlockingIOError:
            return "running"
        except (OSError, ValueError):
            return "unknown"

    def start(self, launch: Launch) -> None:
        """Safe to race, and to call late: only the first keeper runs the command."""
        environment = {**launch.environment, processes.CALL_VARIABLE: str(self.folder)}
        subprocess.run(
            [sys.executable, "-I", "-S", "-X", "utf8", _SCRIPT],
            input=marshal.dumps((list(launch.argv), str(launch.directory), environment, launch.timeout)),
            cwd=self.folder,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
            check=True,
        )

    def stop(self) -> None:
        """End the command and all that it started. If it has not begun, it never will."""
        with suppress(OSError):
            (self.folder / "started").touch(exist_ok=False)
        for _ in range(_SWEEPS):  # A process can fork, or a keeper can be about to, while we look.
            found = [*processes.marked(processes.CALL_VARIABLE, [str(self.folder)]), *self._leader()]
            if not found and self.state() != "running":
                return
            processes.end(found)
            time.sleep(0.02 if found else 0.1)

    def ended_at(self) -> float | None:
        with suppress(OSError):
            return (self.folder / "exit").stat().st_mtime
        return None

    def read(self, offset: int = 0, size: int = -1) -> bytes:
        try:
            with self.output.open("rb") as output:
                output.seek(offset)
                return output.read(size)
        except OSError:
            return b""

    def _leader(self) -> list[psutil.Process]:
        try:
            group, started = (self.folder / "group").read_text().split()
            return processes.leader(int(group), float(started))
        except (OSError, ValueError):
            return []
