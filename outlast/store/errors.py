"""What can be wrong with the store, told apart by what mends it."""

from outlast.base.errors import OutlastError

WAYS_BACK = (
    "`outlast restore FILE` brings back a backup, and `outlast restore --salvage` keeps what can still be read. "
    "Either sets the damaged file aside."
)


class StoreUnavailable(OutlastError):
    """The database is down, locked or full. Trying again later may work."""


class StoreDamaged(OutlastError):
    """Trying again does not help."""


class BrokenRecord(ValueError):
    """Inside a transaction: a row does not hold what was put there. It leaves as `StoreDamaged`."""


def is_not_text(cause: object) -> bool:
    """Only the words of SQLite's error tell a record that is not UTF-8 from a store that cannot be used."""
    return str(cause).startswith("Could not decode to UTF-8")
