"""Bringing back the work of a job that ran in a worktree."""

import asyncio
from collections.abc import Iterable, Sequence
from contextlib import suppress

from filelock import AsyncFileLock, BaseAsyncFileLock

from outlast.base import faults
from outlast.base.errors import OutlastError, UsageError
from outlast.base.text import clean
from outlast.contracts.workspace import Merged, Worktree
from outlast.jobs import changes, control, gaps
from outlast.services import checkouts, restoring
from outlast.services.caller import Caller
from outlast.store import Transaction
from outlast.store.session import Session
from outlast.workspaces.git import GitError
from outlast.workspaces.snapshots import Archive, FileDiff, saved
from outlast.workspaces.snapshots.diffs import Patch, between, diffs
from outlast.workspaces.worktrees import commits, hooks, merging
from outlast.workspaces.worktrees.checkout import Checkout, git_at, listed
from outlast.workspaces.worktrees.files import HalfWritten
from outlast.workspaces.worktrees.landing import catch_up, work_of
from outlast.workspaces.worktrees.surveying import Copies


class Conflicting(OutlastError):
    def __init__(self, names: list[str], branch: str, by_hand: str) -> None:
        super().__init__(
            f"Nothing was merged, because these files conflict: {', '.join(names)}.\n"
            f"The work is committed on {branch}. To settle it by hand: {by_hand}"
        )
        self.names, self.by_hand = list(map(clean, names)), by_hand


async def merge(caller: Caller, session_id: str, into: str | None, verify: bool) -> None:
    """Land, record, remove. Cut off at any point, it goes on from there when it is run again."""
    async with _turn(caller, session_id):
        session = await caller.store.read(_at_rest, session_id)
        await restoring.refuse_half_restored(caller, session_id)
        if session.worktree:
            await _merge(caller, session, session.worktree, into, verify)
        elif session.merged:
            caller.progress(await asyncio.to_thread(_merged_already, session.merged[-1]))
            await _clear_away(caller, session.merged[-1])
        else:
            raise UsageError(f"{session_id} has no worktree: its changes are in {session.workspace.root} already.")
        tree = await caller.store.read(lambda tx: tx.sessions.subtree(session_id))
        await checkouts.name_kept_below(caller, tree)
        await checkouts.remove_given_up(caller, tree)
        _say(caller, await caller.store.read(gaps.unmerged_below, session_id))


async def take_in(caller: Caller, session_id: str, into: str | None) -> str:
    """Merge the branch that it conflicts with into the job's files. Returns a prompt that has it settle the markers."""
    async with _turn(caller, session_id):
        session = await caller.store.read(_at_rest, session_id)
        await restoring.refuse_half_restored(caller, session_id)
        if not session.worktree or session.parent_id:
            raise UsageError("Only a job with a branch of its own can take another branch in.")
        branch, tip, names = await asyncio.to_thread(_take_in, session, session.worktree, into)
        moved = session.worktree.model_copy(update={"base": tip})
        await caller.store.write(session_id, lambda tx: tx.sessions.set_identity(session_id, worktree=moved))
    if not names:
        raise UsageError(f"Nothing conflicts with {branch} any more. Merge again.")
    return (
        f"Your work conflicts with {branch}, which is now merged into your files. These have conflict markers: "
        f"{listed(names)}. Between the markers, the side of {branch} comes first, and then yours. Keep what both "
        "meant, and remove every marker. Only edit files: outlast commits them."
    )


def _turn(caller: Caller, session_id: str) -> BaseAsyncFileLock:
    return AsyncFileLock(caller.home.folder("worktrees") / f"{session_id}.merging")


def _take_in(session: Session, worktree: Worktree, into: str | None) -> tuple[str, str, list[str]]:
    checkout = Checkout.of(worktree, session.workspace)
    origin = merging.origin_of(checkout, worktree)
    branch = merging.destination(origin, worktree, into)
    tip = commits.resolve(origin, "HEAD" if branch == "HEAD" else f"refs/heads/{branch}")
    work = work_of(checkout, worktree, session.title)
    names = {*catch_up(checkout, work, tip, ""), *map(clean, commits.marked(origin, tip, work))}
    return branch, tip, sorted(names)


def _at_rest(tx: Transaction, session_id: str) -> Session:
    session, *below = tx.sessions.subtree(session_id)
    if session.worktree and (busy := next((member for member in (session, *below) if member.active), None)):
        subject = "The job" if busy is session else f"Its subagent {busy.id}"
        raise UsageError(f"{subject} is {busy.standing.state}. Let it finish, or abort it.")
    if session.worktree and not session.worktree.base:
        raise UsageError(
            f"{session_id} changed nothing, or ended before its worktree was made, so there is nothing to merge."
        )
    checkouts.refuse_in_use(tx, [session])
    return session


def _merged_already(merged: Merged) -> str:
    if (pull := merged.worktree.pull) and pull.state == "merged" and not merged.into:
        return f"It has been merged already, on the forge: {pull.url}"
    if merged.commit == merged.worktree.base:
        return "It has been merged already, and that added no commit."
    said = f"It has been merged already, into {merged.into or 'the files'}."
    with suppress(GitError):  # The branch or the commit is gone, so there is nothing to compare.
        if merged.into and not commits.contains(git_at(merged.worktree.origin.root), merged.into, merged.commit):
            said += (
                f" But {merged.into} no longer has that commit. If a reset dropped it, and not a rebase or a squash, "
                f"this brings it back: git merge {merged.commit[:12]}"
            )
    return said


async def _merge(caller: Caller, session: Session, worktree: Worktree, into: str | None, verify: bool) -> None:
    checkout, running = Checkout.of(worktree, session.workspace), hooks.Hooks(caller.progress)
    is_undone = await _is_all_undone(caller, session, worktree, checkout)
    landing = await running.during(lambda: _land(session, worktree, running, into, verify, is_undone))
    faults.reach("merge.landed")
    notes = await asyncio.to_thread(merging.deliver_rest, checkout, worktree, landing)
    files = await asyncio.to_thread(between, git_at(worktree.origin.root), worktree.base, landing.work, "--binary")
    merged = Merged(worktree=worktree, workspace=session.workspace, commit=landing.work, into=landing.into)
    where = landing.into or f"the files in {worktree.origin.root}"
    if landing.is_new:
        aside = (
            "" if landing.folder == worktree.origin.root else f", which is not checked out in {worktree.origin.root}"
        )
        caller.progress(f"Merged into {where}{aside}.")
    else:
        caller.progress(f"Its work was in {where} already." if files else "It left nothing to commit.")
    if session.notes.has_undone_files:
        reminder = saved.reminder(caller.home, session.id)
        caller.progress(
            f"What was undone is left out, and `redo` cannot bring it back after a merge. {reminder}".strip()
        )
    _say(caller, notes)
    patch = await _with_uncommitted(caller, session, files)
    await caller.store.write(session.id, _record, session, merged, patch)
    faults.reach("merge.recorded")
    await _clear_away(caller, merged)
    if landing.is_new and landing.into and (folder := landing.folder):
        try:
            await running.during(lambda: running.run(hooks.folder_of(folder), "post-merge", folder, "0"))
        except hooks.HookFailed as error:
            caller.progress(f"The merge stands. {error}")


async def _with_uncommitted(caller: Caller, session: Session, committed: Sequence[FileDiff]) -> Patch:
    """`diff` also showed what no commit carries, such as edits in a submodule."""
    net = changes.net(await caller.store.read(changes.standing, session.id))
    names, recorded = {item.file for item in committed}, []
    with suppress(OutlastError):  # Damaged snapshots are no reason to stop halfway through a merge.
        recorded = await asyncio.to_thread(diffs, Archive(caller.home, session.workspace.root), net)
    if not session.workspace.root.exists():  # The record is all that is left of what was not committed.
        hunks = {item.file: _hunks(item) for item in committed}
        if lost := {item.file for item in recorded if hunks.get(item.file) != _hunks(item)}:
            caller.progress(f"NOT merged: changes to {listed(lost)}. `outlast diff {session.id}` still has them.")
        names -= lost
    return Patch(
        files=(
            *(item for item in committed if item.file in names),
            *(item for item in recorded if item.file not in names),
        )
    )


def _hunks(diff: FileDiff) -> str:
    return diff.patch.partition("\n@@")[2]


def _land(
    session: Session, worktree: Worktree, running: hooks.Hooks, into: str | None, verify: bool, is_undone: bool
) -> merging.Landing:
    checkout = Checkout.of(worktree, session.workspace)
    if session.parent_id and into:
        raise UsageError("A subagent's work goes into its parent's files, and not onto a branch.")
    try:
        # A subagent's branch begins from uncommitted work, which must not come back as a commit.
        if session.parent_id:
            return merging.into_files(checkout, worktree, session.title)
        subject = session.title
        if session.notes.has_undone_files and _has_commits(checkout, worktree):
            subject += " (less what was undone)"
        return merging.into_branch(checkout, worktree, subject, running, into, verify=verify, is_undone=is_undone)
    except (UsageError, HalfWritten):
        raise
    except merging.Conflict as conflict:
        by_hand = f"git diff {worktree.base[:12]}" if session.parent_id else "git merge"
        raise Conflicting(conflict.names, worktree.branch, f"{by_hand} {worktree.branch}") from None
    except hooks.HookFailed as error:
        raise OutlastError(f"Nothing was merged. {error}\n--no-verify merges without asking the hooks.") from None
    except OutlastError as error:
        raise OutlastError(f"Nothing was merged. {error}") from None


def _has_commits(checkout: Checkout, worktree: Worktree) -> bool:
    return commits.resolve(merging.origin_of(checkout, worktree), checkout.ref) != worktree.base


async def _is_all_undone(caller: Caller, session: Session, worktree: Worktree, checkout: Checkout) -> bool:
    """An undo changes only files, so the job's commits still hold what it took back. They stay on its branch."""
    if not (session.notes.has_undone_files and checkout.folder.exists()):
        return False
    if changes.net(await caller.store.read(changes.standing, session.id)):  # Perhaps in files that git ignores.
        return False
    with suppress(GitError):  # The merge says what is wrong with the worktree.
        now = await asyncio.to_thread(lambda: commits.files_tree(checkout.git, checkout.not_its_work()))
        return now == await asyncio.to_thread(commits.tree_of, checkout.git, worktree.base)
    return False


def _record(tx: Transaction, session: Session, merged: Merged, patch: Patch) -> None:
    now = tx.sessions.get(session.id)
    if now.active or now.notes.step != session.notes.step:
        raise OutlastError("The job has gone on meanwhile, so its worktree stays. Merge again when it has ended.")
    control.leave_worktree(
        tx, session.id, merged.model_copy(update={"patch_id": tx.blobs.put(patch.model_dump_json())})
    )


async def _clear_away(caller: Caller, merged: Merged) -> None:
    checkout = Checkout.of(merged.worktree, merged.workspace)
    was_there = checkout.folder.exists()
    await checkouts.remove_one(caller, checkout, Copies(merged.commit))
    if was_there and not checkout.folder.exists():
        caller.progress("The worktree is removed.")


def _say(caller: Caller, notes: Iterable[str]) -> None:
    for note in notes:
        caller.progress(note)
