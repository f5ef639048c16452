"""Copies what can still be read of a damaged SQLite store into a new one. It blocks."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from sqlalchemy import MetaData, Table

from outlast.store import files, schema
from outlast.store.dialects import dialect_for
from outlast.store.migrations import migrate

_FAULTS = (sqlite3.Error, UnicodeDecodeError, MemoryError)
_MOST_ROWS_SOUGHT = 50_000

_Row = tuple[object, ...]


def copy_rows(damaged: Path, new: Path) -> list[str]:
    """`new` gets the same format, which may be an old one. Returns the tables that could not be read to their end."""
    if not (damaged.is_file() and damaged.stat().st_size):
        return list(schema.metadata.tables)
    tables = _create(new, _format_of(damaged))
    partial: list[str] = []
    with files.read_only(damaged) as source, closing(sqlite3.connect(new)) as target, target:
        source.text_factory = lambda data: data.decode(errors="replace")
        with suppress(*_FAULTS):  # It lets SQLite read a file that is shorter than its header says.
            source.execute("PRAGMA writable_schema = ON")
        for table in tables:
            marks = ", ".join("?" * len(table.columns))
            statement = f"INSERT OR IGNORE INTO {table.name} ({_columns(table)}) VALUES ({marks})"
            for row in _rows(source, table, partial):
                with suppress(sqlite3.IntegrityError):
                    target.execute(statement, row)
    return partial


def _format_of(damaged: Path) -> str:
    with files.read_only(damaged) as source, suppress(*_FAULTS):
        source.execute("PRAGMA writable_schema = ON")
        for (found,) in source.execute("SELECT version_num FROM alembic_version"):
            if re.fullmatch(r"\d{4}", str(found)) and "0001" <= found <= schema.REVISION:
                return str(found)
    return schema.REVISION


def _create(new: Path, revision: str) -> list[Table]:
    dialect, found = dialect_for(f"sqlite:///{new}"), MetaData()
    migrate(dialect, revision)
    found.reflect(dialect.engine)
    dialect.engine.dispose()
    return [table for name, table in found.tables.items() if name != "alembic_version"]


def _rows(source: sqlite3.Connection, table: Table, partial: list[str]) -> Iterator[_Row]:
    """In one pass as far as that goes, and from the first bad page on, one by one."""
    query, last = f"SELECT rowid, {_columns(table)} FROM {table.name}", 0
    try:
        for last, *values in source.execute(f"{query} ORDER BY rowid"):  # noqa: B007 - it is read after the loop.
            yield tuple(values)
    except _FAULTS:
        partial.append(table.name)
    else:
        return
    for number in range(last + 1, _highest(source, table, last) + 1):
        with suppress(*_FAULTS):
            yield from (row[1:] for row in source.execute(f"{query} WHERE rowid = ?", (number,)).fetchall())


def _highest(source: sqlite3.Connection, table: Table, reached: int) -> int:
    try:
        source.execute(f"SELECT 1 FROM {table.name} LIMIT 0")
    except _FAULTS:
        return 0
    with suppress(*_FAULTS):
        highest = source.execute(f"SELECT max(rowid) FROM {table.name}").fetchone()[0] or 0
        return min(int(highest), reached + 200 * _MOST_ROWS_SOUGHT)
    return reached + _MOST_ROWS_SOUGHT


def _columns(table: Table) -> str:
    return ", ".join(f'"{column.name}"' for column in table.columns)
