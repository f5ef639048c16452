"""A subagent in a worktree: made before its first step, and merged into its parent's files when it is done."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass

from outlast.activities.attempt import Attempt
from outlast.activities.calls import tracking
from outlast.activities.host import Host
from outlast.base import faults
from outlast.base.errors import OutlastError
from outlast.base.home import Home
from outlast.base.text import clean
from outlast.contracts.workspace import Merged, Worktree
from outlast.jobs import control
from outlast.jobs.scope import Scope
from outlast.store import Claim, Transaction
from outlast.store.footprints import Footprint
from outlast.store.session import Session
from outlast.workspaces.worktrees import making, merging, removing
from outlast.workspaces.worktrees.checkout import Checkout, listed
from outlast.workspaces.worktrees.files import HalfWritten
from outlast.workspaces.worktrees.hooks import Hooks
from outlast.workspaces.worktrees.surveying import Copies


@dataclass(frozen=True)
class Merge:
    scope: Scope
    claim: Claim


async def enter(host: Host, attempt: Attempt, scope: Scope) -> None:
    session, copied = scope.session, scope.settings.worktree.copied
    if (planned := session.worktree) and session.lacks_its_worktree:
        # A root gets here when its schedule has removed the first one. Its branch must hold nothing uncommitted.
        hooks, is_child = Hooks(), session.parent_id is not None
        made, warnings = await attempt.watch(
            hooks.during(
                lambda: making.create(host.home, planned, session.workspace, hooks, copied, uncommitted=is_child)
            )
        )
        report = clean(" ".join(warnings))
        await attempt.write(_entered, session.id, made, report)


def _entered(tx: Transaction, session_id: str, made: Worktree, report: str) -> None:
    tx.sessions.set_identity(session_id, worktree=made)
    tx.sessions.set_notes(session_id, merge_report=report)


async def merge_back(host: Host, merge: Merge) -> None:
    """The effect stays open until the worktree is gone, so that a crash leaves none behind."""
    session = merge.scope.session
    attempt = Attempt(host.store, session.id, merge.claim)
    merged = await _merge(host, attempt, merge, session.worktree) if session.worktree else session.merged[-1]
    if merged:
        checkout = Checkout.of(merged.worktree, merged.workspace)
        with suppress(OSError):  # The work is merged, and `gc` removes what is left.
            await asyncio.to_thread(removing.remove, host.home, checkout, Copies(merged.commit))
        await attempt.write(_removed, merge.claim)


async def _merge(host: Host, attempt: Attempt, merge: Merge, worktree: Worktree) -> Merged | None:
    """Merging again what has been merged changes nothing, so an attempt that was cut off is simply repeated."""
    session = merge.scope.session
    async with tracking.alone_with([worktree.origin.root]):  # Or one would be credited with the files of another.
        footprint = await host.store.read(lambda tx: tx.footprints.find(merge.claim.key))
        footprint = footprint or await tracking.begin(host, attempt, merge.scope, worktree.origin.root, "a merge", ())
        merged, report = await asyncio.to_thread(_bring_back, host.home, session, worktree)
        faults.reach("worktree.merged")
        await attempt.write(_record, merge, await tracking.measure(host, footprint), merged, clean(report))
    return merged


def _bring_back(home: Home, session: Session, worktree: Worktree) -> tuple[Merged | None, str]:
    """With what the parent is told. That is stored before anything is removed, so no crash loses it."""
    checkout = Checkout.of(worktree, session.workspace)
    refused = "Its work was NOT merged, and your files are as they were."
    try:
        landing = merging.into_files(checkout, worktree, session.title)
    except merging.Conflict as conflict:
        return None, (
            f"{refused} These files conflict with changes made here since: {listed(conflict.names)}. "
            f"`git diff {worktree.base[:12]} {worktree.branch}` shows the work."
        )
    except HalfWritten as error:
        return None, f"Its work was NOT merged. {error}"
    except OutlastError as error:
        return None, f"{refused} {error}"
    notes = [
        *merging.deliver_rest(checkout, worktree, landing),
        *removing.foretell(home, checkout, Copies(landing.work)),
    ]
    aside = tuple(merging.left_aside(checkout, landing.work))
    merged = Merged(worktree=worktree, workspace=session.workspace, commit=landing.work, left_aside=aside)
    return merged, " ".join(["Its work has been merged into your files.", *notes])


def _record(tx: Transaction, merge: Merge, footprint: Footprint, merged: Merged | None, report: str) -> None:
    session = tx.sessions.get(merge.scope.session.id)
    tracking.record(tx, footprint)
    if merged:
        control.leave_worktree(tx, session.id, merged)
    else:
        tx.ledger.finish(merge.claim)
    tx.sessions.set_notes(session.id, merge_report=f"{report} {session.notes.merge_report}".strip())


def _removed(tx: Transaction, claim: Claim) -> None:
    tx.ledger.finish(claim)
