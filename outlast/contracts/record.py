"""The base of every typed record."""

from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    """Immutable. Unknown fields are ignored, so that older code reads what newer code wrote.

    The store keeps them when it writes over a record: see `store.unknown_fields`.
    """

    # Building validators on first use keeps the command line's start quick.
    model_config = ConfigDict(frozen=True, defer_build=True)
