"""What the readers of JSON and of front matter share."""

import codecs
import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from outlast.base.errors import ConfigError
from outlast.base.text import clean

FILE_BYTES = 1_000_000

_Model = TypeVar("_Model", bound=BaseModel)
_PLAIN_PROBLEMS = {"extra_forbidden": "there is no such setting", "missing": "it is missing"} | dict.fromkeys(
    ("model_type", "dict_type"), "it must be an object"
)


class Table(dict[str, Any]):
    """An object as it was written: in order, and with the line of each key."""

    def __init__(self, source: str, line: int = 1) -> None:
        self.source = source
        self.line = line
        self.lines: dict[str, int] = {}

    def put(self, key: str, value: object, line: int) -> None:
        self[key], self.lines[key] = value, line

    def has(self, key: str, *deeper: str) -> bool:
        value = self.get(key)
        return isinstance(value, Table) and value.has(*deeper) if deeper else value is not None

    def where(self, *path: str | int) -> str:
        """`file:line` of the value at this path, or of the nearest one around it."""
        node: Any = self
        line = self.line
        for step in path:
            if isinstance(node, Table) and step in node:
                line, node = node.lines[str(step)], node[str(step)]
            elif isinstance(node, list) and isinstance(step, int) and step < len(node):
                node = node[step]
                line = node.line if isinstance(node, Table) else line
        return f"{self.source}:{line}"

    def error(self, path: Sequence[str | int], problem: str) -> ConfigError:
        return ConfigError(f"{self.where(*path)}: {problem}")


def validated(model: type[_Model], table: Table, values: object = None) -> _Model:
    """`values` stand in for the table's, which still tells the lines."""
    try:
        return model.model_validate(table if values is None else values)
    except ValidationError as error:
        lines = []
        for item in error.errors(include_input=False)[:10]:
            problem = _PLAIN_PROBLEMS.get(item["type"]) or item["msg"].removeprefix("Value error, ").replace(
                "Input", "it"
            )
            lines.append(f"{table.where(*item['loc'])}: {'.'.join(map(str, item['loc']))}: {problem}.")
        raise ConfigError("\n".join(lines)) from None


def read_text(path: Path, errors: str = "strict", most_bytes: int = FILE_BYTES) -> str:
    """It may be a pipe, which has no size and can be read only once."""
    try:
        with path.open("rb") as file:
            if path.stat().st_size > most_bytes or len(data := file.read(most_bytes + 1)) > most_bytes:
                raise ConfigError(f"{path}: the file is over the limit of {most_bytes:,} bytes.")
        is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))  # As PowerShell's `>` writes.
        return clean(io.TextIOWrapper(io.BytesIO(data), "utf-16" if is_utf16 else "utf-8-sig", errors).read())
    except OSError as error:
        raise ConfigError(f"{path}: it cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise ConfigError(f"{path}:{line}: this is not UTF-8 text. Save the file as UTF-8.") from None
