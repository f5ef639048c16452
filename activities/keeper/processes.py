"""Finding and ending the processes that a command started, and no others.

They are known by a variable in their environment, which follows them out of their process group
and, unlike a pid, is never reused.
"""

import os
import time
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from outlast.base.home import Home
from outlast.jobs.secrets import JOB_HOME_VARIABLE

CALL_VARIABLE = "OUTLAST_JOB_CALL"
SESSION_VARIABLE = "OUTLAST_JOB_SESSION"

_GRACE_SECONDS = 0.3
_START_TOLERANCE_SECONDS = 2


def marked(variable: str, values: Collection[str]) -> list[psutil.Process]:
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if process.environ().get(variable) in values:
                found.append(process)
    return found


def of_sessions(home: Home, session_ids: Collection[str]) -> list[psutil.Process]:
    """Another home may have sessions with the same ids, from the same --id or a backup."""
    theirs = marked(SESSION_VARIABLE, session_ids)
    here = marked(JOB_HOME_VARIABLE, [str(home.path)]) if theirs else []
    return [process for process in theirs if process in here]


def leader(group: int, started: float) -> list[psutil.Process]:
    """The process that leads the group, if it is still the one that started then. It may have shed its environment."""
    with suppress(psutil.Error):
        process = psutil.Process(group)
        if abs(process.create_time() - started) < _START_TOLERANCE_SECONDS and _is_alive(process):
            return [process]
    return []


def end(processes: Sequence[psutil.Process]) -> None:
    """End them, and all that share their process groups: first by asking."""
    groups = {_group(process) for process in processes} - {None, os.getpgrp()}
    doomed = [process for process in psutil.process_iter() if _group(process) in groups] if groups else []
    for process in doomed:
        with suppress(psutil.Error):
            process.terminate()
    deadline = time.monotonic() + _GRACE_SECONDS
    while any(map(_is_alive, doomed)) and time.monotonic() < deadline:
        time.sleep(0.005)
    for process in doomed:
        with suppress(psutil.Error):
            process.kill()


def _group(process: psutil.Process) -> int | None:
    with suppress(OSError):
        return os.getpgid(process.pid) if process.is_running() else None
    return None


def _is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def unmarked(environment: Mapping[str, str], folder: Path) -> dict[str, str]:
    """For a server in this folder. Sessions may share it, so it belongs to none, and does not end with one."""
    return {name: value for name, value in environment.items() if name != SESSION_VARIABLE} | {"PWD": str(folder)}
