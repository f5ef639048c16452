"""Snapshots around a call that can change files. Whatever goes wrong with them is recorded, and the call goes on."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from weakref import WeakValueDictionary

from outlast import faults
from outlast.activities.attempt import Attempt
from outlast.activities.host import Host
from outlast.errors import OutlastError
from outlast.jobs.scope import Scope
from outlast.snapshots import ABSENT, Archive, Change
from outlast.store import Transaction
from outlast.store.footprints import Footprint
from outlast.store.team import CarriedFile
from outlast.text import clean, one_line

_SLACK_SECONDS = 1

_locks: WeakValueDictionary[Path, asyncio.Lock] = WeakValueDictionary()


@asynccontextmanager
async def alone_with(paths: Sequence[Path]) -> AsyncIterator[None]:
    """Calls that change one file take turns, from the snapshot before to the one after."""
    async with AsyncExitStack() as held:
        for path in sorted(set(paths)):
            await held.enter_async_context(_locks.setdefault(path, asyncio.Lock()))
        yield


async def begin(host: Host, attempt: Attempt, scope: Scope, root: Path, title: str, paths: Sequence[Path]) -> Footprint:
    """With no `paths`, the whole workspace is taken."""
    footprint = Footprint(
        key=attempt.claim.key,
        session_id=scope.session.id,
        root_id=scope.root.id,
        workspace=root,
        step=scope.root.step,
        title=one_line(title, 100),
        began=None if paths else await host.store.read(lambda tx: tx.footprints.moment(root)),
        is_carried=scope.root.origin is not None,
    )
    archive = Archive(host.home, root)
    try:
        before = await (
            asyncio.to_thread(archive.snapshot_files, paths) if paths else asyncio.to_thread(archive.snapshot)
        )
        footprint = footprint.model_copy(update={"before": before})
    except (OutlastError, OSError) as error:
        footprint = footprint.model_copy(update={"problem": clean(str(error))})
    await attempt.write(lambda tx: tx.footprints.put(footprint))
    faults.reach("snapshot.taken")
    return footprint


async def measure(host: Host, footprint: Footprint, ended: float | None = None) -> Footprint:
    """`ended`: when the command did. What was written long after that, while no worker ran, is someone else's."""
    if (before := footprint.before) is None:
        return footprint
    archive = Archive(host.home, footprint.workspace)

    def compare() -> Footprint:
        after = archive.snapshot() if before.tree else archive.snapshot_files(before.files)
        changes = tuple(_unless_later(change, ended) for change in archive.changes(before, after))
        contents = {item.after: archive.content(item.after) for item in changes if item.after and footprint.is_carried}
        return footprint.model_copy(update={"before": None, "changes": changes, "contents": contents})

    try:
        return await asyncio.to_thread(compare)
    except (OutlastError, OSError) as error:
        return footprint.model_copy(update={"before": None, "problem": clean(str(error))})


def record(tx: Transaction, footprint: Footprint) -> None:
    changes = _own_changes(footprint, tx.footprints.beside(footprint))
    tx.footprints.put(footprint.model_copy(update={"changes": changes}))
    if footprint.is_carried:
        _carry(tx, footprint, changes)
    if footprint.problem:
        tx.sessions.change(footprint.session_id, notice=f"This step cannot be undone. {footprint.problem}")
        tx.sessions.announce(footprint.session_id)


def _carry(tx: Transaction, footprint: Footprint, changes: Sequence[Change]) -> None:
    """In the transaction that records the result, so another host finds an edit exactly if the model was told of it."""
    for change in changes:
        if change.after in (ABSENT, *footprint.contents) and change.path.is_relative_to(footprint.workspace):
            name, version = str(change.path.relative_to(footprint.workspace)), change.after or ABSENT
            tx.team.carry(
                footprint.root_id, CarriedFile(path=name, version=version, content=footprint.contents.get(version, b""))
            )


def _unless_later(change: Change, ended: float | None) -> Change:
    with suppress(OSError):
        if ended and change.path.lstat().st_ctime > ended + _SLACK_SECONDS:
            return change.model_copy(update={"after": None})
    return change


def _own_changes(footprint: Footprint, others: Sequence[Footprint]) -> tuple[Change, ...]:
    """A scan also sees what other calls did meanwhile. A file tool that is still under way will record its own."""
    recorded = [change for other in others for change in other.changes]
    taken = {item for other in others if other.before for item in other.before.files.items()}
    rest = (_less(change, [item for item in recorded if item.path == change.path]) for change in footprint.changes)
    return tuple(
        change
        for change in rest
        if (change.before != change.after or not change.is_known) and (change.path, change.before) not in taken
    )


def _less(change: Change, others: Sequence[Change]) -> Change:
    """Less what other calls are known to have done to the file meanwhile."""
    versions = [other.after for other in others]
    if change.before in versions and others[0].before != change.before:
        others = others[versions.index(change.before) + 1 :]  # The rest came before our snapshot.
    if not others:
        return change
    if others[0].before == change.before:
        return change.model_copy(update={"before": others[-1].after})
    return change.model_copy(update={"after": others[0].before if others[-1].after == change.after else None})
