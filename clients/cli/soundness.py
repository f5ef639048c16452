"""`doctor`'s look at the two databases. It changes nothing."""

import asyncio
import os
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from pathlib import Path
from typing import Literal

from outlast.activities import setbacks
from outlast.base.errors import OutlastError
from outlast.base.home import Home, is_team, own_tenant
from outlast.clients.sdk.connection import has_had_jobs, open_store
from outlast.jobs import trail
from outlast.store import Transaction, files
from outlast.store.dialects import sqlite_file
from outlast.store.errors import WAYS_BACK, StoreDamaged
from outlast.store.records import SET_BACK
from outlast.workers.stack import choosing, databases

Finding = tuple[Literal["ok", "note", "problem"], str]


async def of_temporal(home: Home) -> AsyncIterator[Finding]:
    if is_team():
        return
    file = databases.of_temporal(home)
    if cause := await asyncio.to_thread(databases.fault_of_temporal, home):
        remedy = "`outlast down` and `outlast up` set it aside, and jobs go on from the store."
        yield "problem", f"Temporal's database {file} is damaged: {cause}. {remedy}"
    if binary := choosing.remembered(home):
        if not (cause or file.exists()):
            yield "note", f"Temporal's database {file} is missing. Jobs go on from the store, with a new one"
        yield "ok", f"this home keeps to {binary.path} ({binary.version})"
    if shelves := sorted((home.path / "set-aside").glob("*")):
        yield "note", f"damaged or replaced files were set aside, last in {shelves[-1]}. Delete them when you like"


async def of_store(home: Home) -> AsyncIterator[Finding]:
    """Raises if the store cannot be opened, or opening it would make a new one."""
    if file := sqlite_file(home.database_url):
        await asyncio.to_thread(_check_file, home, file)
        if file.exists() and not os.access(file, os.W_OK):
            yield "problem", f"the store {file} is read-only, so no job can go on"
    tails = {root_id: trail.read(home, root_id, tail=True) for root_id in trail.root_ids(home)}
    store = await open_store(home, own_tenant())
    try:
        for finding in await store.read(lambda tx: [*_wrecks(tx), *_setbacks(tx, tails)]):
            yield finding
    finally:
        store.close()


def _check_file(home: Home, file: Path) -> None:
    if not file.exists() and has_had_jobs(home):
        raise OutlastError(
            f"The store {file} is missing, and this home has had jobs. Put it back, or use `outlast restore FILE`. "
            "Any other command starts an empty one."
        )
    is_used = file.is_file() and (file.stat().st_size or has_had_jobs(home))
    if is_used and (cause := files.damage_in(file, thorough=True)):
        raise StoreDamaged(f"The store {file} is damaged: {cause}. {WAYS_BACK}")


def _wrecks(tx: Transaction) -> Iterator[Finding]:
    for root_id, count in Counter(wreck.root_id for wreck in tx.wreckage.find()).items():
        owner, remedy = (f" of {root_id}", f"abort {root_id}") if root_id else ("", "restore --salvage")
        yield "problem", f"the store has damaged records{owner}: {count}. `outlast {remedy}` sets them aside"


def _setbacks(tx: Transaction, tails: dict[str, list[trail.Entry]]) -> Iterator[Finding]:
    sessions = {session.id: session for session in tx.sessions.listing()}
    for job in (session for session in sessions.values() if session.created and not session.parent_id):
        if any(entry.number > job.accounts.effects_begun for entry in tails.get(job.id, ())):
            remedy = "`outlast up` tells it what it has already done."
            yield "problem", f"the store is an older copy: {job.id} has done more than is on record. {remedy}"
        elif job.active and job.standing.notice.startswith(SET_BACK):
            yield "problem" if job.standing.hold else "note", setbacks.summary(job)
    lost = [root_id for root_id, tail in tails.items() if root_id not in sessions and tail and not tail[-1].is_reported]
    if lost:
        remedy = "`outlast restore FILE` brings back a backup, and `outlast gc` forgets them once they are old."
        yield "problem", f"the store is new or an older copy: it lacks the jobs {', '.join(sorted(lost))}. {remedy}"
