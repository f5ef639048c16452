"""A subagent in a worktree: made before its first step, and merged into its parent's files when it is done."""

import asyncio
from dataclasses import dataclass

from outlast import faults, worktrees
from outlast.activities.attempt import Attempt
from outlast.activities.calls import tracking
from outlast.activities.host import Host
from outlast.git import GitError
from outlast.jobs import control
from outlast.jobs.scope import Scope
from outlast.store import Claim, Transaction
from outlast.store.footprints import Footprint
from outlast.store.records import Session
from outlast.text import clean


@dataclass(frozen=True)
class Merge:
    scope: Scope
    claim: Claim


async def enter(host: Host, attempt: Attempt, session: Session) -> None:
    if session.worktree and not session.worktree.base:
        made = await asyncio.to_thread(worktrees.create, session.worktree, session.workspace, uncommitted=True)
        await attempt.write(lambda tx: tx.sessions.change(session.id, worktree=made))


async def merge_back(host: Host, merge: Merge) -> None:
    """Merging again what has been merged changes nothing, so an attempt that was cut off is simply repeated."""
    session, worktree = merge.scope.session, merge.scope.session.worktree
    assert worktree is not None
    attempt = Attempt(host.store, session.id, merge.claim)
    footprint = await host.store.read(lambda tx: tx.footprints.find(merge.claim.key))
    footprint = footprint or await tracking.begin(host, attempt, merge.scope, worktree.origin.root, "a merge", ())
    try:
        conflicts = await asyncio.to_thread(worktrees.merge_into_files, worktree, session.workspace, session.title)
        problem = clean(f"These files conflict with changes made here since: {', '.join(conflicts)}.") * bool(conflicts)
    except GitError as error:
        problem = str(error)
    faults.reach("worktree.merged")
    await attempt.write(_record, merge, await tracking.measure(host, footprint), problem)
    if not problem:
        await asyncio.to_thread(worktrees.remove, worktree, session.workspace)


def _record(tx: Transaction, merge: Merge, footprint: Footprint, problem: str) -> None:
    session, worktree = merge.scope.session, merge.scope.session.worktree
    assert worktree is not None
    tx.ledger.finish(merge.claim)
    tracking.record(tx, footprint)
    if problem:
        report = (
            f"Its work was NOT merged, and your files are as they were. {problem} "
            f"`git diff {worktree.base[:12]} {worktree.branch}` shows the work."
        )
        tx.sessions.change(session.id, merge_report=report)
        return
    control.leave_worktree(tx, session.id)
    tx.sessions.change(session.id, merge_report="Its work has been merged into your files.")
