"""Running git. These functions block."""

import os
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from outlast.errors import OutlastError
from outlast.text import one_line


class GitError(OutlastError):
    pass


@dataclass(frozen=True)
class Git:
    directory: Path
    variables: Mapping[str, str] = field(default_factory=dict)
    timeout: float | None = None

    def run(self, *arguments: str | Path, input: bytes = b"", accept: tuple[int, ...] = (0,)) -> bytes:
        # A git hook exports variables that would point us at the person's own index.
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
        try:
            ran = subprocess.run(
                ["git", *arguments],
                cwd=self.directory,
                env={**inherited, "GIT_TERMINAL_PROMPT": "0", **self.variables},
                input=input,
                capture_output=True,
                timeout=self.timeout,
                start_new_session=True,
            )
        except OSError as error:
            raise GitError(f"git could not be run in {self.directory}: {error.strerror}.") from None
        if ran.returncode not in accept:
            said = (ran.stderr or ran.stdout).decode(errors="replace")
            raise GitError(f"git {arguments[0]} failed: {one_line(said, 400)}")
        return ran.stdout

    def line(self, *arguments: str | Path, input: bytes = b"", accept: tuple[int, ...] = (0,)) -> str:
        return os.fsdecode(self.run(*arguments, input=input, accept=accept)).strip()

    def fields(self, *arguments: str | Path, accept: tuple[int, ...] = (0,)) -> list[str]:
        """The output of a command that was given `-z`."""
        return os.fsdecode(self.run(*arguments, accept=accept)).split("\0")[:-1]

    def having(self, **variables: str | Path) -> "Git":
        return Git(
            self.directory, {**self.variables, **{name: str(item) for name, item in variables.items()}}, self.timeout
        )


def nul_separated(names: list[str]) -> bytes:
    return b"".join(os.fsencode(name) + b"\0" for name in names)
