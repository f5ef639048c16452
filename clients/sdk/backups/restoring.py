"""`outlast restore`. The new store is made and checked apart, and takes the old one's place in one rename."""

import asyncio
import filecmp
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

from outlast.activities import setbacks
from outlast.activities.ending.writing_off import shelve
from outlast.activities.host import Host
from outlast.base import durable
from outlast.base.errors import OutlastError, UsageError
from outlast.base.home import Home
from outlast.clients.sdk.backups import archive
from outlast.clients.sdk.backups.saving import checked_copy, store_file
from outlast.jobs import direct, trail
from outlast.services.caller import refuse_agents
from outlast.store import Store, Transaction, files, salvage
from outlast.store.errors import StoreDamaged
from outlast.store.session import Session
from outlast.workers.stack import databases, launch

_SQLITE_HEADER = b"SQLite format 3\0"


async def restore(home: Home, source: Path | None, progress: Callable[[str], None]) -> None:
    """From a backup or a copy of a store. With no source, from what can be read of the present store."""
    refuse_agents(home)
    file = store_file(home)
    if attended := [lock.name for lock in home.folder("direct").iterdir() if direct.is_attended(home, lock.name)]:
        raise UsageError(f"{attended[0]} is running with --direct. End it first. Nothing was changed.")
    with tempfile.TemporaryDirectory(prefix=".restore-", dir=home.path) as name:
        folder = Path(name)
        sessions = await _stage(source, folder, home, progress) if source else []
        if not source and await _is_whole(file):
            raise UsageError(f"The store {file} is not damaged, so there is nothing to salvage.")
        async with launch.held_down(home) as was_up:
            shelf = files.new_shelf(home.path)
            if not source:
                sessions = await _salvage(file, folder / archive.STORE, shelf, progress)
            await asyncio.to_thread(_put_in_place, home, folder, file, sessions, shelf)
            await _report(home, sessions, shelf, progress)
    if was_up:
        await launch.up(home, progress)
    elif any(session.active for session in sessions):
        progress("The stack is down. `outlast up` lets running jobs go on.")


async def _stage(source: Path, folder: Path, home: Home, progress: Callable[[str], None]) -> list[Session]:
    if not source.is_file():
        raise UsageError(f"There is no file {source}.")
    with source.open("rb") as opened:
        is_database = opened.read(len(_SQLITE_HEADER)) == _SQLITE_HEADER
    staged = folder / archive.STORE
    if is_database:
        cause = await asyncio.to_thread(checked_copy, source, staged)
    else:
        manifest = await asyncio.to_thread(archive.unpack, source, folder)
        cause = await asyncio.to_thread(files.damage_in, staged, thorough=True)
        if manifest.home != home.path:
            progress(f"The backup is of {manifest.home}. Its jobs look for their folders where they were.")
    if cause := cause or (None if _is_a_store(staged) else "it is some other database"):
        raise UsageError(f"The store in {source} cannot be used: {cause}. Nothing was changed.")
    try:
        store = await Store.open(f"sqlite:///{staged}")
    except OutlastError as error:
        raise UsageError(f"The store in {source} cannot be used. Nothing was changed. {error}") from None
    try:
        return await store.read(lambda tx: tx.sessions.listing())
    finally:
        store.close()


def _is_a_store(file: Path) -> bool:
    with files.read_only(file) as database:
        names = {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
    return {"alembic_version", "sessions", "ledger"} <= names


async def _is_whole(file: Path) -> bool:
    cause = await asyncio.to_thread(files.damage_in, file, thorough=True) if file.is_file() else "it is missing"
    if cause:
        return False
    try:
        store = await Store.open(f"sqlite:///{file}")
        try:
            return not await store.read(lambda tx: tx.wreckage.find())
        finally:
            store.close()
    except StoreDamaged:
        return False


async def _salvage(file: Path, staged: Path, shelf: Path, progress: Callable[[str], None]) -> list[Session]:
    def clear(tx: Transaction) -> list[Session]:
        if wrecks := tx.wreckage.find():
            progress(f"Records that cannot be read, and are left out: {len(wrecks)}.")
        shelve(tx, wrecks, shelf)
        return tx.sessions.all()

    staged.touch(mode=0o600)
    if partial := await asyncio.to_thread(salvage.copy_rows, file, staged):
        progress(f"Some or all rows of these tables are lost: {', '.join(partial)}.")
    store = await Store.open(f"sqlite:///{staged}")
    try:
        return await store.write("", clear)
    finally:
        store.close()


def _put_in_place(home: Home, folder: Path, file: Path, sessions: list[Session], shelf: Path) -> None:
    """The store comes last: until then, the home has only gained files."""
    for job in (session for session in sessions if session.active and not session.parent_id):
        # It may have gone on elsewhere, so even a trail with nothing new does not vouch for it.
        trail.append(home, trail.Entry(number=job.accounts.effects_begun + 1, root_id=job.id))
    live_calls = {path.name for path in home.calls.glob("*")}
    for path in sorted(folder.rglob("*")):
        name = path.relative_to(folder)
        is_live = name.parts[0] == home.calls.name and name.parts[1:2] and name.parts[1] in live_calls
        if not (name.parts[0].startswith(archive.STORE) or is_live):
            _bring_back(path, home.path / name, shelf / name)
    files.set_aside(databases.of_temporal(home), shelf)
    with tempfile.TemporaryDirectory(prefix=".restore-", dir=file.parent) as beside:
        files.copy(folder / archive.STORE, whole := Path(beside, file.name))
        files.set_aside(file, shelf, replacement=whole)
    durable.sync(file.parent)
    # These trails stay, so that a new job with the same --id is told what the old one did.
    known = {session.id for session in sessions}
    for root_id in trail.root_ids(home) - known:
        trail.append(home, trail.Entry(number=0, root_id=root_id, is_reported=True))


def _bring_back(staged: Path, path: Path, aside: Path) -> None:
    """What the home has is newer, and stays. But a secrets file or a git object that differs is a damaged one."""
    if staged.is_dir():
        path.mkdir(mode=0o700, exist_ok=True)
        return
    if path.exists():
        never_changes = staged.parent.name == "secrets" or staged.parent.parent.name == "objects"
        if not never_changes or filecmp.cmp(staged, path, shallow=False):
            return
        aside.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        shutil.move(path, aside)
    shutil.move(staged, path)


async def _report(home: Home, sessions: list[Session], shelf: Path, progress: Callable[[str], None]) -> None:
    store = await Store.open(home.database_url)
    try:
        await setbacks.check_all(Host(home, store, home.host))
        jobs = [session for session in await store.read(lambda tx: tx.sessions.listing()) if not session.parent_id]
        scheduled = await store.read(lambda tx: tx.schedules.ids())
    finally:
        store.close()
    progress(f"Restored. Jobs: {len(jobs)}, of which unfinished: {sum(job.active for job in jobs)}.")
    if scheduled:
        progress(f"These schedules are as they were then, and fire unless you pause them: {', '.join(scheduled)}")
    if any(shelf.iterdir()):
        progress(f"What this replaced is in {shelf}")
    else:
        shelf.rmdir()
    counts = {session.id: session.accounts.effects_begun for session in sessions}
    for job in jobs:
        if job.accounts.effects_begun != counts.get(job.id):
            progress(setbacks.summary(job))
    if lost := sorted(trail.root_ids(home) - counts.keys()):
        progress(f"These jobs are not in this store, and what they did stays done: {', '.join(lost)}")
    for folder in sorted(home.worktrees.glob("ses_*")):
        if folder.is_dir() and not folder.suffix and folder.name not in counts:
            progress(f"The worktree {folder} has no job in this store. Commit and merge its work with git.")
