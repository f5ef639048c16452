"""Processes of outlast that start in milliseconds, as forks of one that has made the imports.

A worker's imports take as long as thirty jobs. So a run of the tests makes them once, in `fork_server.py`.
"""

import os
import pickle
import re
import select
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
from filelock import FileLock

from outlast.workers.stack.state import STACK_VARIABLE

_READ_AS_PYTHON_STARTS = {"PYTHONIOENCODING", "PYTHONUTF8", "LANG", "LC_ALL", "TZ"}
_AS_IN_THE_SERVERS = {("PYTHONUTF8", "1")}
_NEEDS_THE_WORKERS_CODE = re.compile(r"outlast\.workers|cli (worker|doctor|mcp)\b| --direct\b")

meeting_place = None
"""The folder with the servers' sockets. Without one, as in the timed benchmarks, every process starts afresh."""


@contextmanager
def new_meeting_place():
    """Inside it, processes are forks. Its servers start when first needed, and end with it or with this process."""
    global meeting_place
    with tempfile.TemporaryDirectory(prefix="outlast-forks-") as folder:
        Path(folder, "owner").write_text(str(os.getpid()))
        meeting_place = Path(folder)
        try:
            yield
        finally:
            meeting_place = None


def are_wanted():
    with suppress(FileNotFoundError):
        return psutil.pid_exists(int((meeting_place / "owner").read_text()))
    return False


def popen(command, *, env, stdout, stderr, cwd=None, stdin=subprocess.DEVNULL, start_new_session=False):
    """`Popen` for `python -P -m MODULE ...` or `python -P -c CODE ...`, with no input and with files for its output."""
    if meeting_place is None or _READ_AS_PYTHON_STARTS & dict(env.items() - _AS_IN_THE_SERVERS).keys():
        streams = {"stdin": stdin, "stdout": stdout, "stderr": stderr}
        return subprocess.Popen(command, env=env, cwd=cwd, start_new_session=start_new_session, **streams)
    words = list(map(str, command[2:]))
    with socket.socket(socket.AF_UNIX) as line:
        line.connect(str(_door_of("worker" if _NEEDS_THE_WORKERS_CODE.search(" ".join(words)) else "client")))
        socket.send_fds(line, [b"."], [stdout.fileno(), stderr.fileno()])
        line.sendall(pickle.dumps((words, env, cwd or Path.cwd())))
        return Fork(line.makefile("rb", buffering=0))


def _door_of(kind):
    path = meeting_place / kind
    with FileLock(f"{path}.lock"):
        if not path.exists():
            with socket.create_server(str(path), family=socket.AF_UNIX) as door, Path(f"{path}.log").open("wb") as log:
                subprocess.Popen(
                    [sys.executable, "-m", "tests.support.fork_server", meeting_place, kind, str(door.fileno())],
                    cwd=Path(__file__).parents[2],
                    env=dict(_AS_IN_THE_SERVERS) | {STACK_VARIABLE: "-" * 16},  # Room for a stack's id.
                    pass_fds=[door.fileno()],
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                )
    assert "Traceback" not in (said := Path(f"{path}.log").read_text()), said
    return path


class Fork:
    """What the tests use of `Popen`."""

    def __init__(self, reports):
        self._reports = reports
        self.pid, self.returncode = int(reports.readline()), None

    def poll(self):
        if self.returncode is None and select.select([self._reports], [], [], 0)[0]:
            self.wait()
        return self.returncode

    def wait(self):
        if self.returncode is None:
            with self._reports:
                self.returncode = int(self._reports.readline())
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)
