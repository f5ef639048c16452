"""`{env:NAME}` and `{file:path}`. They are filled in after parsing, so a value can never break the syntax."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from outlast.config.syntax.located import Table, read_text
from outlast.errors import ConfigError
from outlast.workspace import Workspace

_REFERENCE = re.compile(r"\{(env|file):([^{}]+)\}")


@dataclass
class References:
    """Those of one file."""

    folder: Path
    workspace: Workspace
    environment: Mapping[str, str]
    files: list[tuple[str, Path]] = field(default_factory=list)
    """Each file that was read, after the place that names it."""
    unset: list[tuple[str, str]] = field(default_factory=list)

    def fill(self, table: Table) -> Table:
        filled = Table(table.source, table.line)
        for key, value in table.items():
            where = table.where(key)
            filled.put(self._text(key, where), self._value(value, where), table.lines[key])
        return filled

    def _value(self, value: object, where: str) -> object:
        if isinstance(value, Table):
            return self.fill(value)
        if isinstance(value, list):
            return [self._value(item, where) for item in value]
        return self._text(value, where) if isinstance(value, str) else value

    def _text(self, text: str, where: str) -> str:
        return _REFERENCE.sub(lambda found: self._look_up(found[1], found[2].strip(), where), text)

    def _look_up(self, kind: str, name: str, where: str) -> str:
        if kind == "env":
            self.unset += [] if name in self.environment else [(where, name)]
            return self.environment.get(name, "")
        path = self.workspace.resolve(name if name.startswith("~/") else str(self.folder / name))
        if not path.is_file():
            raise ConfigError(f"{where}: {{file:{name}}} names {path}, and there is no such file.")
        self.files.append((where, path))
        return read_text(path).strip()
