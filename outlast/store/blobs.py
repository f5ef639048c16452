"""Text stored once, under its hash."""

import hashlib

from sqlalchemy import Connection, select

from outlast.store.dialects import Dialect
from outlast.store.schema import blobs


class Blobs:
    def __init__(self, connection: Connection, dialect: Dialect) -> None:
        self._connection = connection
        self._dialect = dialect

    def put(self, content: str) -> str:
        digest = hashlib.sha256(content.encode()).hexdigest()[:32]
        self._connection.execute(self._dialect.insert_if_absent(blobs), {"hash": digest, "data": content})
        return digest

    def get(self, digest: str) -> str:
        content: str = self._connection.execute(select(blobs.c.data).where(blobs.c.hash == digest)).scalar_one()
        return content
