"""A session's changes as patches, and what those leave out."""

import asyncio

from outlast.base.errors import UsageError
from outlast.jobs import changes, gaps
from outlast.services.caller import Caller
from outlast.store import Transaction
from outlast.store.session import Session
from outlast.workspaces.snapshots import Archive, FileDiff, saved
from outlast.workspaces.snapshots.diffs import Patch, diffs


async def diff(caller: Caller, session_id: str) -> list[FileDiff]:
    session, footprints, missing = await caller.store.read(
        lambda tx: (tx.sessions.get(session_id), changes.standing(tx, session_id), gaps.in_diff(tx, session_id))
    )
    found = await asyncio.to_thread(diffs, Archive(caller.home, session.workspace.root), changes.net(footprints))
    found = [*await caller.store.read(_merged_patches, session), *found]
    if missing.blind and not found:  # An empty list would say that nothing changed.
        raise UsageError("\n".join(missing.all))
    for line in (*missing.all, *_cut_off(caller, session_id)):
        caller.progress(line)
    return found


async def gaps_of(caller: Caller, session_id: str) -> list[str]:
    return [*(await caller.store.read(gaps.in_diff, session_id)).all, *_cut_off(caller, session_id)]


def _merged_patches(tx: Transaction, session: Session) -> list[FileDiff]:
    """What it changed in worktrees that have been merged."""
    stored = (tx.blobs.get(merged.patch_id) for merged in session.merged if merged.patch_id)
    return [file for text in stored for file in Patch.model_validate_json(text).files]


def _cut_off(caller: Caller, session_id: str) -> list[str]:
    if not saved.pending(caller.home, session_id):
        return []
    return ["An undo or a redo has not finished, so the files may differ from this. If it was cut off, run it again."]
