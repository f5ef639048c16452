"""The process that keeps Temporal and the worker running. `launch.up` starts it.

It imports the worker's code once and forks each worker from itself, so a restart does not pay for that again.
It must therefore stay free of threads.
"""

import asyncio
import fcntl
import logging
import multiprocessing
import os
import select
import signal
import socket
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from multiprocessing.synchronize import Event
from pathlib import Path

import platformdirs
import psutil

from outlast import __version__
from outlast.base import garbage
from outlast.base.home import Home
from outlast.store.dialects import sqlite_file
from outlast.store.schema import REVISION
from outlast.workers.logs import log_to_stderr
from outlast.workers.stack import access, databases, dev_server
from outlast.workers.stack.state import (
    STACK_VARIABLE,
    StackState,
    last_lines,
    log_file,
    read_state,
    state_file,
    write_state,
)

_FAILURES_BEFORE_REPORT = 3
_MOST_BACKOFF_SECONDS = 10
_TEMPORAL_START_SECONDS = 60
_SERVER_PORT = 4096
# System libraries on macOS are not safe across a fork.
_PROCESSES = multiprocessing.get_context("fork") if sys.platform == "linux" else multiprocessing.get_context("spawn")

logger = logging.getLogger("outlast.supervisor")


class Supervisor:
    def __init__(self, home: Home, binary: str, lock: int) -> None:
        self._home = home
        self._lock = lock
        self._state = StackState(
            id=os.environ[STACK_VARIABLE],
            version=__version__,
            store_format=REVISION,
            binary=binary,
            supervisor=os.getpid(),
        )
        self._temporal: subprocess.Popen[bytes] | None = None
        self._worker: BaseProcess | None = None
        self._server: subprocess.Popen[bytes] | None = None
        self._server_due = 0.0
        self._door: socket.socket | None = None
        self._worker_ready = _PROCESSES.Event()
        self._failures = Counter[str]()
        """Of each process, since the stack was last ready."""
        self._stopping = False
        self._temporal_due = 0.0
        self._temporal_log = databases.LogWatch(log_file(home, "temporal"))
        self._temporal_file = databases.FileWatch(databases.of_temporal(home))
        store_file = sqlite_file(home.database_url)
        self._store_file = databases.FileWatch(store_file) if store_file else None

    def run(self) -> None:
        signal.signal(signal.SIGTERM, lambda *_: setattr(self, "_stopping", True))
        self._take_over()
        try:
            self._start_temporal()
            _preload()
            # A home that has been deleted needs no stack.
            while not self._stopping and state_file(self._home).exists():
                self._tend_databases()
                self._tend()
                self._tend_port()
                self._tend_server()
                wait([self._worker.sentinel] if self._worker else [], timeout=0.25 if self._state.ready else 0.02)
        finally:
            self._state.end(self._state.server, patience=0)
            self._state.end(self._state.worker, patience=5)
            self._state.end(self._state.temporal, patience=5)

    def _take_over(self) -> None:
        """End what a killed supervisor left running, and keep its ports, so that links to the UI still work."""
        ports = dev_server.DEFAULT_PORTS if self._home.path == platformdirs.user_data_path("outlast") else (0, 0)
        server_port = _SERVER_PORT if ports[0] else 0
        if earlier := read_state(self._home):
            earlier.end(earlier.server, patience=0)
            server_port = earlier.server_port
            earlier.end(earlier.worker, patience=5)
            earlier.end(earlier.temporal, patience=5)
            ports = (earlier.port, earlier.ui_port)
        server_port = dev_server.free_port(access.chosen_port(self._home) or server_port)
        self._door = socket.create_server(("127.0.0.1", server_port))
        self._publish(port=ports[0], ui_port=ports[1], server_port=server_port)

    def _tend_port(self) -> None:
        """A port that was taken at the start is moved to once it is free, so that bookmarks work again."""
        assert self._door
        if (port := access.chosen_port(self._home)) not in (0, self._state.server_port):
            with suppress(OSError, OverflowError):
                door = socket.create_server(("127.0.0.1", port))
                self._state.end(self._state.server, patience=2)
                self._door.close()
                self._door, self._server_due = door, 0
                self._publish(server_port=port)

    def _tend_server(self) -> None:
        """The HTTP server starts when someone first knocks. The socket stays ours, so a restart refuses nobody."""
        assert self._door
        is_down = self._server is None or self._server.poll() is not None
        if is_down and time.monotonic() > self._server_due and select.select([self._door], [], [], 0)[0]:
            command = [
                sys.executable,
                "-P",
                "-m",
                "outlast.clients.server",
                str(self._home.path),
                str(self._door.fileno()),
            ]
            self._server, self._server_due = (
                subprocess.Popen(command, pass_fds=[self._door.fileno()]),
                time.monotonic() + 2,
            )
            self._publish(server=self._server.pid)

    def _tend_databases(self) -> None:
        """What has a bad or replaced file open is killed, so that it writes no more, and then started again."""
        if self._store_file and self._store_file.is_replaced():
            logger.warning("The store was replaced")
            self._kill(self._state.server, self._state.worker)
            self._store_file.begin_again(self._home)
        has_gone_bad = self._temporal_log.has_complained() and self._state.ready
        if has_gone_bad or self._temporal_file.is_replaced():
            logger.warning("Temporal's database was damaged or replaced")
            self._kill(self._state.worker, self._state.temporal)
            self._temporal_file.begin_again(self._home)
            if has_gone_bad:
                self._retire_temporal(databases.fault_of_temporal(self._home) or "Temporal finds it damaged")
        is_late = not self._state.ready and time.monotonic() > self._temporal_due
        if is_late and self._temporal and not dev_server.listens(self._temporal.pid, self._state.port):
            self._failures["Temporal"] = _FAILURES_BEFORE_REPORT
            self._kill(self._state.temporal)

    def _kill(self, *pids: int | None) -> None:
        self._publish(ready=False)
        for pid in pids:
            if process := self._state.process(pid):
                with suppress(psutil.NoSuchProcess):
                    process.kill()
                    while process.status() != psutil.STATUS_ZOMBIE:
                        time.sleep(0.01)

    def _retire_temporal(self, cause: str) -> None:
        logger.warning("%s", news := databases.retire_temporal(self._home, cause))
        self._publish(news=news)

    def _tend(self) -> None:
        state = self._state
        if self._temporal is None or self._temporal.poll() is not None:
            self._note_exit("Temporal", log_file(self._home, "temporal"))
            self._start_temporal()
        elif self._worker and not self._worker.is_alive():
            self._worker = None
            self._note_exit("The worker", log_file(self._home, "worker"))
        elif not state.ready and dev_server.listens(self._temporal.pid, state.port, state.ui_port):
            if self._worker is None:
                self._start_worker()
            elif self._worker_ready.is_set():
                self._failures.clear()
                self._publish(ready=True, problem="")

    def _note_exit(self, name: str, log: Path) -> None:
        logger.warning("%s exited, and is being started again", name)
        self._failures[name] += 0 if self._state.ready else 1
        stuck = self._failures[name] >= _FAILURES_BEFORE_REPORT
        self._publish(ready=False, problem=f"{name} does not start.\n{last_lines(log)}" if stuck else "")
        deadline = time.monotonic() + min(0.1 * (2 ** min(self._failures[name], 10) - 1), _MOST_BACKOFF_SECONDS)
        while time.monotonic() < deadline and not self._stopping:
            time.sleep(0.05)

    def _start_temporal(self) -> None:
        port, ui_port = dev_server.free_port(self._state.port), dev_server.free_port(self._state.ui_port)
        if port != self._state.port and self._worker:
            self._state.end(self._worker.pid, patience=0)
        self._temporal_file.begin_again(self._home)
        if cause := databases.fault_of_temporal(self._home):
            self._kill(self._state.worker)  # It remembers runs that the new database lacks.
            self._retire_temporal(cause)
        self._temporal_file.begin_again(self._home)
        self._temporal_log.has_complained()  # What the last one said is dealt with.
        self._temporal_due = time.monotonic() + _TEMPORAL_START_SECONDS
        database = databases.of_temporal(self._home)
        self._temporal = dev_server.start(self._state.binary, database, port, ui_port, log_file(self._home, "temporal"))
        self._publish(temporal=self._temporal.pid, port=port, ui_port=ui_port)

    def _start_worker(self) -> None:
        self._worker_ready = _PROCESSES.Event()
        assert self._door
        inherited = (self._lock, self._door.fileno()) if _PROCESSES.get_start_method() == "fork" else ()
        self._worker = _PROCESSES.Process(
            target=_work, args=(self._home, self._state.address, self._worker_ready, inherited)
        )
        self._worker.start()
        self._publish(worker=self._worker.pid)

    def _publish(self, **changes: object) -> None:
        self._state = self._state.model_copy(update=changes)
        write_state(self._home, self._state)


def _preload() -> None:
    from outlast.workers import worker  # Slow, so not before Temporal is on its way.

    worker.preload()


def _work(home: Home, address: str, ready: Event, inherited: tuple[int, ...]) -> None:
    from outlast.workers import worker

    for descriptor in inherited:
        os.close(descriptor)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    worker.preload()
    asyncio.run(worker.serve(home, address, ready.set))


def main(home: Home, binary: str) -> None:
    log_to_stderr()
    garbage.collect_seldom()
    lock = os.open(home.path / "supervisor.lock", os.O_CREAT | os.O_RDWR, 0o600)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return  # This home has one already.
    Supervisor(home, binary, lock).run()


if __name__ == "__main__":
    main(Home.open(sys.argv[1]), sys.argv[2])
