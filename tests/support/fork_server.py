"""Imports outlast once, and runs each process that `forks.py` asks for as a fork of itself."""

import ctypes
import gc
import importlib
import os
import pickle
import runpy
import select
import signal
import site
import socket
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

from outlast.base import faults, garbage
from outlast.contracts.record import Record
from tests.support import forks

_OF_A_CLIENT = (
    "outlast.clients.cli.main",
    "outlast.clients.cli.watch",
    "outlast.clients.sdk",
    "alembic.command",
    "filelock.asyncio",
    "psycopg",
    "sqlalchemy.dialects.postgresql",
    "sqlalchemy.dialects.sqlite",
)
_OF_A_WORKER = ("outlast.activities.mcp.connection", "outlast.workers.direct", "jsonschema", "tree_sitter_bash")


def preload(kind):
    for name in _OF_A_CLIENT + (_OF_A_WORKER if kind == "worker" else ()):
        importlib.import_module(name)
    if kind == "worker":
        importlib.import_module("outlast.workers.worker").preload()
    else:
        assert "temporalio" not in sys.modules, "A client that has it takes another way to the worker."
    # A command that starts the stack gets its supervisor from here too.
    launch = importlib.import_module("outlast.workers.stack.launch")
    launch.subprocess = SimpleNamespace(Popen=forks.popen, DEVNULL=subprocess.DEVNULL)
    _build_validators(Record)
    gc.freeze()


def _build_validators(record):
    record.model_rebuild(raise_errors=False)
    for kind in record.__subclasses__():
        _build_validators(kind)


def serve(door):
    """Returns a request, in the process that is to carry it out."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while forks.are_wanted():
        if select.select([door], [], [], 1)[0]:
            with door.accept()[0] as line:
                if os.fork() == 0:
                    door.close()
                    return _watch_over_a_fork(line)
    os._exit(0)


def _watch_over_a_fork(line):
    """Only a parent can learn how a process ended. It tells the client that, and first the pid."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    outputs = socket.recv_fds(line, 1, 2)[1]
    with line.makefile("rb") as reader:
        request = pickle.load(reader)
    if (pid := os.fork()) == 0:
        for number, output in enumerate(outputs, start=1):
            os.dup2(output, number)
            os.close(output)
        return request
    try:
        line.sendall(b"%d\n" % pid)
        line.sendall(b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    finally:
        os._exit(0)


def become(words, environment, folder):
    os.setsid()
    os.chdir(folder)
    if stack_id := environment.get(forks.STACK_VARIABLE):
        _show_in_proc(forks.STACK_VARIABLE, stack_id)
    del os.environ[forks.STACK_VARIABLE], os.environ["PYTHONUTF8"]
    os.environ.update(environment)  # What is left of ours is what the imports have set.
    importlib.reload(faults)  # It reads the environment as it is imported.
    sys.orig_argv = [sys.executable, "-P", *words]
    if search_path := environment.get("PYTHONPATH"):
        sys.path[:0] = search_path.split(os.pathsep)
        sys.modules.pop("sitecustomize", None)
        site.execsitecustomize()
    option, program, *sys.argv[1:] = words
    if option == "-m":
        runpy.run_module(program, run_name="__main__", alter_sys=True)
    else:
        exec(program, {"__name__": "__main__"})


def _show_in_proc(name, value):
    """Other processes see only the environment that this one began with, so that is written over."""
    assert len(value) == len(os.environ[name])
    getenv = ctypes.CDLL(None).getenv
    getenv.restype = ctypes.c_void_p
    ctypes.memmove(getenv(name.encode()), value.encode(), len(value))


if __name__ == "__main__":
    del sys.path[0]  # The checkout, which the real command does not have.
    garbage.collect_seldom()
    forks.meeting_place, kind, descriptor = Path(sys.argv[1]), *sys.argv[2:]
    preload(kind)
    become(*serve(socket.socket(fileno=int(descriptor))))
