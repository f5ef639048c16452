"""Bringing back the work of a job that ran in a worktree."""

import asyncio
from collections.abc import Iterable, Sequence
from contextlib import suppress

from filelock import AsyncFileLock

from outlast import faults
from outlast.clients.sdk.connection import Connection
from outlast.errors import OutlastError, UsageError
from outlast.jobs import changes, control
from outlast.snapshots import Archive, FileDiff
from outlast.snapshots.diffs import Patch, between, diffs
from outlast.store import Transaction
from outlast.store.records import Session
from outlast.workspace import Merged, Worktree
from outlast.worktrees import hooks, merging
from outlast.worktrees.checkout import Checkout, git_at
from outlast.worktrees.removing import remove
from outlast.worktrees.surveying import Copies


async def merge(connection: Connection, session_id: str, into: str | None, verify: bool) -> None:
    """Land, record, remove. Cut off at any point, it goes on from there when it is run again."""
    async with AsyncFileLock(connection.home.folder("worktrees") / f"{session_id}.merging"):
        session = await connection.store.read(_at_rest, session_id)
        if session.worktree:
            await _merge(connection, session, session.worktree, into, verify)
        elif session.merged:
            connection.progress(f"It has been merged already, into {session.merged[-1].into or 'the files'}.")
            await _clear_away(connection, session.merged[-1])
        else:
            raise UsageError(f"{session_id} has no worktree: its changes are in {session.workspace.root} already.")
        for member in await connection.store.read(lambda tx: tx.sessions.subtree(session_id)):
            if member.worktree and member.worktree.base:
                connection.progress(f"NOT merged: the work of its subagent {member.title}: outlast merge {member.id}")


def _at_rest(tx: Transaction, session_id: str) -> Session:
    session, *below = tx.sessions.subtree(session_id)
    if session.worktree and (busy := next((member for member in (session, *below) if member.active), None)):
        subject = "The job" if busy is session else f"Its subagent {busy.id}"
        raise UsageError(f"{subject} is {busy.state}. Let it finish, or abort it.")
    if session.worktree and not session.worktree.base:
        raise UsageError(f"{session_id} ended before its worktree was made, so there is nothing to merge.")
    return session


async def _merge(connection: Connection, session: Session, worktree: Worktree, into: str | None, verify: bool) -> None:
    checkout, running = Checkout.of(worktree, session.workspace), hooks.Hooks(connection.progress)
    landing = await running.during(lambda: _land(session, worktree, running, into, verify))
    faults.reach("merge.landed")
    notes = await asyncio.to_thread(merging.deliver_rest, checkout, worktree, landing)
    files = await asyncio.to_thread(between, git_at(worktree.origin.root), worktree.base, landing.work, "--binary")
    merged = Merged(worktree=worktree, workspace=session.workspace, commit=landing.work, into=landing.into)
    where = landing.into or f"the files in {worktree.origin.root}"
    if landing.is_new:
        aside = (
            "" if landing.folder == worktree.origin.root else f", which is not checked out in {worktree.origin.root}"
        )
        connection.progress(f"Merged into {where}{aside}.")
    else:
        connection.progress(f"Its work was in {where} already." if files else "It left nothing to commit.")
    _say(connection, notes)
    patch = await _with_uncommitted(connection, session, files)
    await connection.store.write(session.id, _record, session, merged, patch)
    faults.reach("merge.recorded")
    await _clear_away(connection, merged)
    if landing.is_new and landing.into and (folder := landing.folder):
        try:
            await running.during(lambda: running.run(hooks.folder_of(folder), "post-merge", folder, "0"))
        except hooks.HookFailed as error:
            connection.progress(f"The merge stands. {error}")


async def _with_uncommitted(connection: Connection, session: Session, committed: Sequence[FileDiff]) -> Patch:
    """`diff` also showed what no commit carries, such as edits in a submodule."""
    net = changes.net(await connection.store.read(changes.standing, session.id))
    names, recorded = {item.file for item in committed}, []
    with suppress(OutlastError):  # Damaged snapshots are no reason to stop halfway through a merge.
        recorded = await asyncio.to_thread(diffs, Archive(connection.home, session.workspace.root), net)
    return Patch(files=(*committed, *(item for item in recorded if item.file not in names)))


def _land(
    session: Session, worktree: Worktree, running: hooks.Hooks, into: str | None, verify: bool
) -> merging.Landing:
    checkout = Checkout.of(worktree, session.workspace)
    if session.parent_id and into:
        raise UsageError("A subagent's work goes into its parent's files, and not onto a branch.")
    try:
        # A subagent's branch begins from uncommitted work, which must not come back as a commit.
        if session.parent_id:
            return merging.into_files(checkout, worktree, session.title)
        return merging.into_branch(checkout, worktree, session.title, running, into, verify=verify)
    except UsageError:
        raise
    except merging.Conflict as conflict:
        by_hand = f"git diff {worktree.base[:12]}" if session.parent_id else "git merge"
        raise OutlastError(
            f"Nothing was merged, because these files conflict: {', '.join(conflict.names)}.\n"
            f"The work is committed on {worktree.branch}. To settle it by hand: {by_hand} {worktree.branch}"
        ) from None
    except hooks.HookFailed as error:
        raise OutlastError(f"Nothing was merged. {error}\n--no-verify merges without asking the hooks.") from None
    except OutlastError as error:
        raise OutlastError(f"Nothing was merged. {error}") from None


def _record(tx: Transaction, session: Session, merged: Merged, patch: Patch) -> None:
    now = tx.sessions.get(session.id)
    if now.active or now.step != session.step:
        raise OutlastError("The job has gone on meanwhile, so its worktree stays. Merge again when it has ended.")
    control.leave_worktree(
        tx, session.id, merged.model_copy(update={"patch_id": tx.blobs.put(patch.model_dump_json())})
    )


async def _clear_away(connection: Connection, merged: Merged) -> None:
    checkout = Checkout.of(merged.worktree, merged.workspace)
    was_there = checkout.folder.exists()
    _say(connection, await asyncio.to_thread(remove, connection.home, checkout, Copies(merged.commit)))
    if was_there and not checkout.folder.exists():
        connection.progress("The worktree is removed.")


def _say(connection: Connection, notes: Iterable[str]) -> None:
    for note in notes:
        connection.progress(note)
