"""`IN` a list that has no bound. A statement takes at most 32,766 values on SQLite, and 65,535 on PostgreSQL."""

from collections.abc import Iterable

from sqlalchemy import ColumnElement

_MOST_VALUES = 900


def among(column: ColumnElement[str], values: Iterable[str]) -> list[ColumnElement[bool]]:
    """A condition for each statement that it takes. No row meets two of them."""
    distinct = list(dict.fromkeys(values))
    return [column.in_(distinct[at : at + _MOST_VALUES]) for at in range(0, len(distinct), _MOST_VALUES)]
