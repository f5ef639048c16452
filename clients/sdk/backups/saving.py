"""`outlast backup`."""

import asyncio
import sqlite3
import tempfile
import time
from pathlib import Path

from outlast.base.errors import UsageError
from outlast.base.home import Home, own_tenant
from outlast.clients.sdk.backups import archive
from outlast.clients.sdk.connection import open_store
from outlast.services.caller import refuse_agents
from outlast.store import Store, files
from outlast.store.dialects import sqlite_file
from outlast.store.errors import WAYS_BACK, StoreDamaged

_FOR_POSTGRESQL = (
    "The store is in PostgreSQL, which has its own tools. Back it up with `pg_dump`, and then copy the folders "
    "secrets, snapshots and calls from each worker's home ({} here). To restore, stop the workers, load the dump with "
    "`psql` or `pg_restore`, and put back the files that are missing from those folders. Leave the folder trails as "
    "it is: from that, jobs find out what they did after the dump."
)


def store_file(home: Home) -> Path:
    if (file := sqlite_file(home.database_url)) is None:
        raise UsageError(_FOR_POSTGRESQL.format(home.path))
    return file


async def back_up(home: Home, target: Path) -> list[str]:
    """Returns what to tell the person."""
    refuse_agents(home)
    file = store_file(home)
    if target.is_dir():
        target /= time.strftime("outlast-%Y%m%d-%H%M%S.tar.gz")
    if target.exists() or target.is_symlink():
        raise UsageError(f"{target} exists already, and a backup replaces nothing. Give another name.")
    if not target.parent.is_dir():
        raise UsageError(f"There is no folder {target.parent}.")
    if not file.exists():
        raise UsageError(f"There is nothing to back up: {file} does not exist.")
    (await open_store(home, own_tenant())).close()
    with tempfile.TemporaryDirectory(prefix=".backup-", dir=home.path) as folder:
        copy = Path(folder, archive.STORE)
        if cause := await asyncio.to_thread(checked_copy, file, copy):
            raise StoreDamaged(f"The store {file} is damaged: {cause}. No backup was made. {WAYS_BACK}")
        store = await Store.open(f"sqlite:///{copy}")
        try:
            sessions, wrecks = await store.read(lambda tx: (tx.sessions.listing(), tx.wreckage.find()))
        finally:
            store.close()
        await asyncio.to_thread(archive.write, home, copy, target)
    jobs = [session for session in sessions if not session.parent_id]
    return [
        f"Wrote {target} ({target.stat().st_size / 1e3:,.0f} KB). "
        f"Jobs: {len(jobs)}, of which unfinished: {sum(job.active for job in jobs)}.",
        "It holds the store, snapshots, commands' output, trust, and your keys and environment: keep it private.",
        "It does not hold your projects, configuration files, worktrees or clones, or Temporal's history.",
        *(
            f"The unmerged work of {session.id} is not in it: that is in {session.workspace.root}"
            for session in sessions
            if session.worktree
        ),
        *(
            f"Nor does it hold {folder}, which may have the only copy of some files."
            for folder in (home.path / "saved", home.path / "kept")
            if any(folder.glob("*"))
        ),
        *([f"Records in it that are damaged: {len(wrecks)}. See `outlast doctor`."] if wrecks else []),
    ]


def checked_copy(file: Path, to: Path) -> str | None:
    """What is wrong with the database, if anything."""
    try:
        files.copy(file, to)
    except sqlite3.DatabaseError as error:
        return str(error)
    return files.damage_in(to, thorough=True)
