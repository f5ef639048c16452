"""A file as text that encodes back to the very same bytes."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from outlast.activities.tools.base import ToolError

BOM = "\ufeff"
_NOT_UTF8 = re.compile("[\udc80-\udcff]")


@dataclass(frozen=True)
class Document:
    text: str
    """Without the byte order mark. Bytes that are not UTF-8 stand as surrogates."""
    bom: str = ""

    @classmethod
    def of(cls, data: bytes, path: Path) -> Self:
        if b"\0" in data:
            raise ToolError(f"{path} is not UTF-8 text: it is binary, or UTF-16. It was not changed.")
        text = data.decode(errors="surrogateescape")
        return cls(text.removeprefix(BOM), BOM if text.startswith(BOM) else "")

    @property
    def newline(self) -> str:
        """The kind that most of its lines end with."""
        return "\r\n" if self.text.count("\r\n") * 2 > self.text.count("\n") else "\n"

    def encode(self, text: str) -> bytes:
        """`text` as this file's new content."""
        if _NOT_UTF8.search(text) and not {char for char in set(text) if not char.isascii()} <= set(self.text):
            raise ToolError("The file is not UTF-8, so only ASCII text can be added without corrupting it.")
        return (self.bom + text).encode(errors="surrogateescape")


def with_lf(text: str) -> str:
    return text.replace("\r\n", "\n")


def split_lines(text: str) -> list[str]:
    """With their endings. Only LF ends a line, unlike in `str.splitlines`."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)
