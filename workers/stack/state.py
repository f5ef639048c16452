"""What the supervisor publishes of its processes, and how others tell that they are still those processes."""

import time
from contextlib import suppress
from pathlib import Path

import psutil
from pydantic import ValidationError

from outlast.base.home import Home, write_private
from outlast.contracts.record import Record

STACK_VARIABLE = "OUTLAST_STACK"
"""Holds the stack's id in the environment of each of its processes. A pid alone may have been reused."""
TEMPORAL_FAILS = "Temporal does not start."


class StackState(Record):
    id: str
    version: str
    store_format: str = ""
    """The revision of the store's schema that its worker knows."""
    binary: str
    supervisor: int
    temporal: int | None = None
    worker: int | None = None
    server: int | None = None
    server_port: int = 0
    port: int = 0
    ui_port: int = 0
    ready: bool = False
    problem: str = ""
    """Why a process keeps failing to start."""
    news: str = ""
    """What the supervisor has done that the person should know of."""

    @property
    def address(self) -> str:
        return f"127.0.0.1:{self.port}"

    @property
    def ui(self) -> str:
        return f"http://127.0.0.1:{self.ui_port}"

    @property
    def server_url(self) -> str:
        return f"http://127.0.0.1:{self.server_port}"

    @property
    def pids(self) -> tuple[int | None, ...]:
        return self.supervisor, self.temporal, self.worker, self.server

    def process(self, pid: int | None) -> psutil.Process | None:
        """The process, if it lives and belongs to this stack."""
        with suppress(psutil.Error):
            if pid and (found := psutil.Process(pid)).environ().get(STACK_VARIABLE) == self.id:
                return found
        return None

    def is_up(self) -> bool:
        return self.ready and all(map(self.process, (self.supervisor, self.temporal, self.worker)))

    def end(self, pid: int | None, patience: float) -> None:
        """Ask one of the stack's processes to stop, and kill it if it has not after `patience` seconds."""
        if process := self.process(pid):
            with suppress(psutil.NoSuchProcess):
                process.terminate()
                deadline = time.monotonic() + patience
                # It shows as a zombie once its first thread has ended, and has its ports until the last one has.
                while process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1:
                    if time.monotonic() > deadline:
                        process.kill()
                    time.sleep(0.01)


def state_file(home: Home) -> Path:
    return home.path / "stack.json"


def log_file(home: Home, name: str) -> Path:
    return home.folder("logs") / f"{name}.log"


def read_state(home: Home) -> StackState | None:
    with suppress(FileNotFoundError, ValidationError):
        return StackState.model_validate_json(state_file(home).read_bytes())
    return None


def write_state(home: Home, state: StackState) -> None:
    write_private(state_file(home), state.model_dump_json(indent=2))


def last_lines(log: Path) -> str:
    lines = log.read_text(errors="replace").strip().splitlines() if log.exists() else []
    return "\n".join([*(f"  {line[:300]}" for line in lines[-4:]), f"The log is {log}"])
