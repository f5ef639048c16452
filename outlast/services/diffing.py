"""A session's changes as patches, and what those leave out."""

import asyncio
from contextlib import suppress

from outlast.base.errors import OutlastError, UsageError
from outlast.base.text import clean
from outlast.jobs import changes, gaps, secrets
from outlast.jobs.scope import Scope
from outlast.models import secret_values
from outlast.services.caller import Caller
from outlast.store import Transaction
from outlast.store.footprints import Footprint
from outlast.store.records import Origin
from outlast.store.session import Session
from outlast.workspaces.snapshots import ABSENT, Archive, FileDiff, saved
from outlast.workspaces.snapshots.diffs import Patch, diffs

_TEXT_CHARACTERS = 500_000


async def diff(caller: Caller, session_id: str) -> list[FileDiff]:
    """For a job on a clone, as of the last time that it was done."""
    if origin := await caller.store.read(_origin, session_id):
        return await caller.store.read(stored_patch, origin.result_id)
    await caller.need_files_of(session_id)
    session, footprints, missing = await caller.store.read(
        lambda tx: (tx.sessions.get(session_id), changes.standing(tx, session_id), gaps.in_diff(tx, session_id))
    )
    found = await asyncio.to_thread(diffs, Archive(caller.home, session.workspace.root), changes.net(footprints))
    found = [*await caller.store.read(merged_patches, session), *found]
    if missing.blind and not found:  # An empty list would say that nothing changed.
        raise UsageError("\n".join(missing.all))
    for line in (*missing.all, *cut_off(caller, session_id)):
        caller.progress(line)
    return found


async def gaps_of(caller: Caller, session_id: str) -> list[str]:
    if await caller.store.read(_origin, session_id):
        return []
    return [*(await caller.store.read(gaps.in_diff, session_id)).all, *cut_off(caller, session_id)]


def _origin(tx: Transaction, session_id: str) -> Origin | None:
    return tx.sessions.lineage(session_id)[-1].origin


def stored_patch(tx: Transaction, blob_id: str | None) -> list[FileDiff]:
    return list(Patch.model_validate_json(tx.blobs.get(blob_id)).files) if blob_id else []


def merged_patches(tx: Transaction, session: Session) -> list[FileDiff]:
    """What it changed in worktrees that have been merged."""
    return [file for merged in session.merged for file in stored_patch(tx, merged.patch_id)]


def cut_off(caller: Caller, session_id: str) -> list[str]:
    if not saved.unfinished(caller.home, session_id):
        return []
    return ["An undo or a redo has not finished, so the files may differ from this. If it was cut off, run it again."]


async def texts_of_call(caller: Caller, call_id: str) -> list[tuple[str, str | None, str]]:
    """The files that one call changed, each with its whole text before and after. Empty if any cannot be shown."""

    def read(tx: Transaction) -> tuple[Footprint, Scope] | None:
        found = tx.footprints.find(call_id)
        return (found, Scope.of(tx, found.session_id)) if found else None

    def texts(footprint: Footprint, scope: Scope) -> list[tuple[str, str | None, str]]:
        archive = Archive(caller.home, footprint.workspace)
        keys = secret_values(scope.settings, secrets.load(caller.home, scope.configuration.secrets_id))

        def text(version: str | None) -> str | None:
            content = None if version == ABSENT else archive.content(version or "").decode()
            if content and (len(content) > _TEXT_CHARACTERS or any(key in content for key in keys)):
                raise ValueError("not to be shown")
            return content

        return [(clean(str(item.path)), text(item.before), text(item.after) or "") for item in footprint.changes]

    with suppress(OutlastError, ValueError):
        if found := await caller.store.read(read):
            return await asyncio.to_thread(texts, *found)
    return []
