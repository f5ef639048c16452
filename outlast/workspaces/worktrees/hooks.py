"""A repository's hooks. We run them ourselves, at moments when failing, hanging or writing leaves nothing half done."""

import asyncio
import os
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

from outlast.base.errors import OutlastError
from outlast.base.text import clean, middle_cut
from outlast.workspaces.git import Git

Result = TypeVar("Result")

SECONDS = 300.0
_QUIET_SECONDS = 2


class HookFailed(OutlastError):
    pass


def folder_of(checkout: Path) -> Path:
    return checkout / Git(checkout).line("rev-parse", "--git-path", "hooks")


def exists(folder: Path, name: str) -> bool:
    return os.access(folder / name, os.X_OK)


@dataclass(frozen=True)
class Hooks:
    progress: Callable[[str], None] = lambda _: None
    interrupted: threading.Event = field(default_factory=threading.Event)

    async def during(self, work: Callable[[], Result]) -> Result:
        """Do blocking work. A thread cannot be cancelled, so that ends the hook which it is waiting for."""
        try:
            return await asyncio.to_thread(work)
        except asyncio.CancelledError:
            self.interrupted.set()
            raise

    def run(self, folder: Path, name: str, where: Path, *arguments: str | Path) -> None:
        if exists(folder, name):
            git = Git(where, {"GIT_EDITOR": ":"}, settings=(f"core.hooksPath={folder}",))
            self._wait(name, git, "hook", "run", name, "--", *arguments)

    def ask_to_move(self, git: Git, ref: str, new: str, old: str) -> None:
        """Let the reference-transaction hook refuse a move, without making it."""
        if exists(folder_of(git.directory), name := "reference-transaction"):
            script = f"start\nupdate {ref} {new} {old}\nprepare\nabort\n"
            self._wait(name, replace(git, settings=()), "update-ref", "--stdin", input=os.fsencode(script))

    def _wait(self, name: str, git: Git, *arguments: str | Path, input: bytes = b"") -> None:
        # Files and not pipes: what a hook leaves in the background would hold a pipe open.
        with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as given:
            given.write(input)
            given.seek(0)
            with git.start(*arguments, stdin=given, stdout=output, stderr=output) as process:
                ending = self._ending(name, process)
            output.seek(0)
            said = clean(middle_cut(output.read().decode(errors="replace").strip(), 2000))
        if ending:
            raise HookFailed(f"The {name} hook {ending}" + (f":\n{said}" if said else "."))

    def _ending(self, name: str, process: subprocess.Popen[bytes]) -> str:
        """Empty if it has gone well."""
        began, is_announced = time.monotonic(), False
        while not self.interrupted.is_set() and (waited := time.monotonic() - began) < SECONDS:
            with suppress(subprocess.TimeoutExpired):
                return "failed" if process.wait(0.1) else ""
            if waited > _QUIET_SECONDS and not is_announced:
                self.progress(f"Waiting for the {name} hook, for at most {SECONDS:.0f} s.")
                is_announced = True
        # git removes its lock files on the first of these.
        for number in (signal.SIGTERM, signal.SIGKILL):
            with suppress(ProcessLookupError, subprocess.TimeoutExpired):
                os.killpg(process.pid, number)
                process.wait(2)
        return "was interrupted" if self.interrupted.is_set() else f"was stopped after {SECONDS:.0f} s"
