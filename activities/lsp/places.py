"""Places in files. Ours count lines and characters from 1; a server's count lines and UTF-16 units from 0."""

import itertools
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

FILE_BYTES = 2_000_000
"""The most that a server is shown."""


@dataclass(frozen=True, order=True)
class Place:
    path: Path
    line: int
    character: int

    @classmethod
    def from_wire(cls, path: Path, line: int, units: int) -> Self:
        before = line_of(path, line + 1).encode("utf-16-le")[: 2 * units]
        return cls(path, line + 1, len(before.decode("utf-16-le", errors="ignore")) + 1)

    def to_wire(self) -> tuple[int, int]:
        return self.line - 1, len(line_of(self.path, self.line)[: self.character - 1].encode("utf-16-le")) // 2


def line_of(path: Path, number: int) -> str:
    with suppress(OSError, StopIteration), path.open(encoding="utf-8-sig", errors="replace") as lines:
        return next(itertools.islice(lines, number - 1, None)).rstrip("\n")
    return ""


def is_too_large(path: Path) -> bool:
    with suppress(OSError):
        return path.stat().st_size > FILE_BYTES
    return False
