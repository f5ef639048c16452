"""Text stored once, under its hash."""

import hashlib
from typing import TypeVar

from pydantic import BaseModel
from sqlalchemy import Connection, select

from outlast.store.dialects import Dialect
from outlast.store.schema import blobs

Shape = TypeVar("Shape", bound=BaseModel)

_MOST_PARSED = 256
_parsed: dict[str, BaseModel] = {}


class Blobs:
    def __init__(self, connection: Connection, dialect: Dialect) -> None:
        self._connection = connection
        self._dialect = dialect

    def put(self, content: str) -> str:
        digest = hashlib.sha256(content.encode()).hexdigest()[:32]
        self._dialect.add_for_all(self._connection, blobs, {"hash": digest, "data": content})
        return digest

    def load(self, digest: str, shape: type[Shape]) -> Shape:
        """Parsed once in each process: what is under a hash never changes, whatever is rolled back."""
        found = _parsed.get(digest) or shape.model_validate_json(self.get(digest))
        if len(_parsed) > _MOST_PARSED:
            _parsed.clear()
        _parsed[digest] = found
        assert isinstance(found, shape)
        return found

    def get(self, digest: str) -> str:
        content: str = self._connection.execute(select(blobs.c.data).where(blobs.c.hash == digest)).scalar_one()
        return content
