"""Running git. These functions block."""

import os
import re
import signal
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import IO

from outlast.base.errors import OutlastError
from outlast.base.text import one_line

_Stream = int | IO[bytes]
_PLACES = ("GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE")
_REMOTE_SECONDS = 1800
_UNKNOWN_OPTION = 129


class GitError(OutlastError):
    pass


@dataclass(frozen=True)
class Git:
    directory: Path
    variables: Mapping[str, str] = field(default_factory=dict)
    timeout: float | None = None
    settings: tuple[str, ...] = ()
    """Each as for `git -c`."""

    def start(
        self, *arguments: str | Path, stdin: _Stream, stdout: _Stream, stderr: _Stream
    ) -> subprocess.Popen[bytes]:
        """In a process group of its own."""
        # A git hook exports variables that would point us at the person's own index.
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
        try:
            return subprocess.Popen(
                ["git", *(word for setting in self.settings for word in ("-c", setting)), *arguments],
                cwd=self.directory,
                env={**inherited, "GIT_TERMINAL_PROMPT": "0", **self.variables},
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
            )
        except OSError as error:
            raise GitError(f"git could not be run in {self.directory}: {error.strerror}.") from None

    def run(self, *arguments: str | Path, input: bytes = b"", accept: tuple[int, ...] = (0,)) -> bytes:
        with self.start(*arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
            try:
                output, errors = process.communicate(input, self.timeout)
            except BaseException:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                raise
        if process.returncode not in accept:
            said = (errors or output).decode(errors="replace")
            hint = " (outlast needs git 2.38 or newer.)" if process.returncode == _UNKNOWN_OPTION else ""
            raise GitError(f"git {arguments[0]} failed: {one_line(said, 400)}{hint}")
        return output

    def line(self, *arguments: str | Path, input: bytes = b"", accept: tuple[int, ...] = (0,)) -> str:
        return os.fsdecode(self.run(*arguments, input=input, accept=accept)).strip()

    def fields(self, *arguments: str | Path, accept: tuple[int, ...] = (0,)) -> list[str]:
        """The output of a command that was given `-z`."""
        return os.fsdecode(self.run(*arguments, accept=accept)).split("\0")[:-1]

    def having(self, **variables: str | Path) -> "Git":
        return replace(self, variables={**self.variables, **{name: str(item) for name, item in variables.items()}})

    def setting(self, *settings: str) -> "Git":
        return replace(self, settings=(*self.settings, *settings))

    def without_hooks(self) -> "Git":
        """Nor does it follow the person's wish to reach into submodules."""
        return self.setting(f"core.hooksPath={os.devnull}", "submodule.recurse=false")


@cache
def version() -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", Git(Path("/")).line("version"))[:2]))


def git_in(folder: Path, environment: Mapping[str, str]) -> Git:
    """With the job's own credentials."""
    return Git(folder, {name: value for name, value in environment.items() if name not in _PLACES}, _REMOTE_SECONDS)


def nul_separated(names: list[str]) -> bytes:
    return b"".join(os.fsencode(name) + b"\0" for name in names)
