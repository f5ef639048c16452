"""What happens to database files."""

import sqlite3
from contextlib import closing


def copy_database(source, target):
    """As of one moment. Into a database that is open, it is like loading a dump."""
    with closing(sqlite3.connect(source)) as old, closing(sqlite3.connect(target, timeout=30)) as new:
        old.backup(new)


def put_back(copy, file):
    for path in file.parent.glob(f"{file.name}*"):
        path.unlink()
    file.write_bytes(copy.read_bytes())


def execute(file, statement, *values):
    with closing(sqlite3.connect(file, timeout=30)) as database, database:
        return database.execute(statement, values).fetchall()


def spoil_page(file, table):
    execute(file, "PRAGMA wal_checkpoint(TRUNCATE)")
    ((page,),) = execute(file, "SELECT rootpage FROM sqlite_master WHERE name = ?", table)
    with file.open("r+b") as opened:
        opened.seek((page - 1) * 4096)
        opened.write(b"\xa5" * 4096)


def truncate(file):
    execute(file, "PRAGMA wal_checkpoint(TRUNCATE)")
    file.write_bytes(file.read_bytes()[:20_000])


def zero_middle(file):
    execute(file, "PRAGMA wal_checkpoint(TRUNCATE)")
    edge = file.stat().st_size // 16
    with file.open("r+b") as opened:
        opened.seek(edge)
        opened.write(bytes(14 * edge))
