"""A frozen installation is full of absolute paths, and each test thaws it somewhere else.

This replaces text, and uses none of outlast's code: that must meet the data in the release's own format.
Temporal's database is left as it is, since it has paths only as labels.
"""

import hashlib
import re
import zlib

from sqlalchemy import MetaData, NullPool, create_engine, select, update

_PLAIN, _DEFLATED = b"t", b"z"


class Relocation:
    def __init__(self, old_place, place, replacements):
        self._place = place
        self._replacements = {old_place: str(place)} | replacements
        worktrees = (lock.with_suffix("") for lock in place.glob("**/home/worktrees/*.lock"))  # Removed ones too.
        for root in [place / "project", *worktrees, *(mark.parent for mark in place.rglob(".git"))]:
            old, new = _hashed(f"{old_place}/{root.relative_to(place)}"), _hashed(str(root))
            # A project's id, and the name of its snapshots' folder, begin the hash of its path.
            self._replacements |= {old[:26]: new[:26], old[:16]: new[:16]}

    def text(self, text):
        for old, new in self._replacements.items():
            text = text.replace(old, new)
        return text

    def files(self):
        for folder in list(self._place.glob("**/home/snapshots/*")):
            folder.rename(folder.with_name(self.text(folder.name)))
        for path in filter(lambda path: path.is_file(), self._place.rglob("*")):
            data = path.read_bytes()
            if b"\0" not in data and (moved := self._bytes(data)) != data:
                path.write_bytes(moved)
        for trail in self._place.glob("**/home/trails/*"):  # Or the home would pass for a restored copy.
            trail.write_text(re.sub(r'"inode":\d+', f'"inode":{trail.stat().st_ino}', trail.read_text()))

    def store(self, url):
        engine = create_engine(url.replace("postgresql:", "postgresql+psycopg:"), poolclass=NullPool)
        with engine.begin() as connection:
            (schema := MetaData()).reflect(connection)
            # A process remembers a blob by its hash, so one that changes needs a new hash.
            for blob in connection.execute(select(schema.tables["blobs"])):
                self._replacements[blob.hash] = _hashed(self.text(_unpacked(blob.data).decode()))[:32]
            for table in schema.tables.values():
                for row in connection.execute(select(table)).mappings().all():
                    if (moved := {name: self._value(value) for name, value in row.items()}) != row:
                        this_row = (column == row[column.name] for column in table.primary_key)
                        connection.execute(update(table).where(*this_row).values(moved))

    def _value(self, value):
        if isinstance(value, bytes):
            is_deflated = value.startswith(_DEFLATED + b"\x78")
            return _DEFLATED + zlib.compress(self._bytes(_unpacked(value))) if is_deflated else self._bytes(value)
        return self.text(value) if isinstance(value, str) else value

    def _bytes(self, data):
        return self.text(data.decode(errors="surrogateescape")).encode(errors="surrogateescape")


def _unpacked(value):
    return value[1:] if value.startswith(_PLAIN) else zlib.decompress(value[1:])


def _hashed(text):
    return hashlib.sha256(text.encode()).hexdigest()
