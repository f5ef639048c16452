"""A statement that every step runs: compiled once by SQLAlchemy, and then given straight to the driver.

SQLAlchemy's own execution takes several times as long as SQLite needs for such a statement. What runs seldom, or
varies in shape (`IN` a list), goes through `Connection.execute` as usual.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from sqlalchemy import ClauseElement, Connection, Dialect, Insert, Select
from sqlalchemy.exc import DBAPIError
from sqlalchemy.sql.compiler import SQLCompiler

_Convert = Callable[[Any], Any]


class Prepared:
    """The values are those of its `bindparam`s and, for an insert or an update, of the columns to set."""

    def __init__(self, statement: ClauseElement) -> None:
        self._statement = statement.inline() if isinstance(statement, Insert) else statement
        self._forms: dict[tuple[str, ...], _Form] = {}

    def run(self, connection: Connection, /, **values: object) -> int:
        """Returns how many rows it has changed."""
        return self._execute(connection, [values])[0]

    def run_each(self, connection: Connection, values: Sequence[Mapping[str, object]]) -> None:
        self._execute(connection, values)

    def rows(self, connection: Connection, /, **values: object) -> list[Sequence[Any]]:
        return self._execute(connection, [values])[1]

    def column(self, connection: Connection, /, **values: object) -> list[Any]:
        return [row[0] for row in self._execute(connection, [values])[1]]

    def value(self, connection: Connection, /, **values: object) -> Any:
        """None if there is no row."""
        rows = self._execute(connection, [values])[1]
        return rows[0][0] if rows else None

    def _execute(
        self, connection: Connection, values: Sequence[Mapping[str, object]]
    ) -> tuple[int, list[Sequence[Any]]]:
        dialect = connection.dialect
        if (form := self._forms.get(key := (dialect.name, *values[0]))) is None:
            form = self._forms[key] = _Form(self._statement, dialect, values[0])
        try:
            cursor = connection.connection.cursor()
            if len(values) == 1:
                cursor.execute(form.sql, form.bound(values[0]))
            else:
                cursor.executemany(form.sql, [form.bound(each) for each in values])
            rows = cursor.fetchall() if form.has_rows else []
        except dialect.loaded_dbapi.Error as error:
            raise DBAPIError.instance(form.sql, None, error, dialect.loaded_dbapi.Error, dialect=dialect) from error
        return cursor.rowcount, [form.read(row) for row in rows]


class _Form:
    """The statement for one database, and one set of values."""

    def __init__(self, statement: ClauseElement, dialect: Dialect, names: Collection[str]) -> None:
        compiled = statement.compile(dialect=dialect, column_keys=list(names))
        assert isinstance(compiled, SQLCompiler)
        assert {name for bind, name in compiled.bind_names.items() if bind.required} == set(names), compiled
        self.sql, self._order = compiled.string, compiled.positiontup
        self.has_rows = isinstance(statement, Select)
        self._constants = {name: bind.value for bind, name in compiled.bind_names.items() if not bind.required}
        self._writers: dict[str, _Convert] = {
            name: convert
            for bind, name in compiled.bind_names.items()
            if (convert := bind.type.dialect_impl(dialect).bind_processor(dialect))
        }
        self._readers: dict[int, _Convert] = {
            place: convert
            for place, column in enumerate(statement.selected_columns if isinstance(statement, Select) else ())
            if (convert := column.type.dialect_impl(dialect).result_processor(dialect, None))
        }

    def bound(self, values: Mapping[str, object]) -> Any:
        """By place or by name, as the driver wants them."""
        bound = {**self._constants, **values}
        for name, convert in self._writers.items():
            bound[name] = convert(bound[name])
        return bound if self._order is None else [bound[name] for name in self._order]

    def read(self, row: Sequence[Any]) -> Sequence[Any]:
        row = list(row)
        for place, convert in self._readers.items():
            row[place] = convert(row[place])
        return row
