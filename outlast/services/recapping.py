"""What a person should know of a job before they believe that it is done."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from subprocess import TimeoutExpired

from outlast.base.errors import OutlastError
from outlast.contracts.reasons import Why
from outlast.contracts.workspace import Workspace
from outlast.jobs import changes, gaps
from outlast.services import check_files
from outlast.services.caller import Caller
from outlast.services.views import ChangedFile, CheckResult, Recap, Unfinished
from outlast.store import Transaction
from outlast.store.session import Session
from outlast.workspaces.snapshots import ABSENT, Archive, Change
from outlast.workspaces.snapshots.diffs import renames


@dataclass(frozen=True)
class _Record:
    session: Session
    workspace: Workspace
    of_job: list[Change]
    of_session: list[Change]
    is_complete: bool
    subagents: list[Unfinished]


async def recap(caller: Caller, session_id: str) -> Recap:
    found = await caller.store.read(_read, session_id)
    session, workspace = found.session, found.workspace
    # A check that an earlier prompt had rewritten is still rewritten.
    paths = [change.path for change in found.of_session]
    own = await asyncio.to_thread(check_files.among, paths, session.terms.until or "", workspace)
    tests = [
        change.path
        for change in found.of_job
        if change.before != ABSENT
        and change.path.is_relative_to(workspace.root)
        and check_files.is_test(str(change.path.relative_to(workspace.root)))
    ]
    return Recap(
        files=await asyncio.to_thread(_files, Archive(caller.home, workspace.root), found.of_job, workspace),
        files_complete=found.is_complete,
        check=check_of(session),
        changed_check=tuple(changes.shown(path, workspace) for path in own),
        changed_tests=tuple(changes.shown(path, workspace) for path in tests),
        open_todos=tuple(todo.content for todo in session.notes.todos if todo.is_open),
        subagents=tuple(found.subagents),
        unasked=session.notes.unasked,
        undone=session.notes.has_undone_files,
    )


def _read(tx: Transaction, session_id: str) -> _Record:
    session, *below = tx.sessions.subtree(session_id)
    began = tx.transcripts.info(session.notes.job_follows).step if session.notes.job_follows else 0
    # A playbook takes one more step after its pull request is merged.
    is_merged = (
        session.merged and session.merged[-1].step >= min(began + 1, session.notes.step) and not session.worktree
    )
    workspace = session.merged[-1].workspace if is_merged else session.workspace
    ids, stored = {member.id for member in (session, *below)}, tx.footprints.of_tree(session.root_id)
    own = [item for item in stored if item.session_id in ids and item.workspace == workspace.root and not item.undone]
    keys = {item.key for item in tx.footprints.of_tree(session.root_id, session.notes.job_mark)} if own else set()
    of_job = [item for item in own if item.key in keys]
    is_blind = gaps.blind_steps(tx, session, of_job, began + 1)
    is_complete = not (is_blind or any(item.before or item.in_background for item in of_job))
    return _Record(session, workspace, changes.net(of_job), changes.net(own), is_complete, _unfinished(session, below))


def _unfinished(session: Session, below: list[Session]) -> list[Unfinished]:
    """Those that failed in this job, and any whose work waits to be merged."""
    began = session.notes.trace.began if session.notes.trace else 0

    def has_failed(member: Session) -> bool:
        if session.standing.state == "aborted" and member.standing.reason.code == Why.PARENT_STOPPED:
            return False  # That is no news.
        return member.standing.state in ("failed", "aborted") and member.updated >= began

    return [
        Unfinished(
            id=member.id,
            title=member.title,
            state=member.standing.state,
            reason=member.standing.reason.text,
            unmerged=gaps.is_unmerged(member),
        )
        for member in below
        if gaps.is_unmerged(member) or has_failed(member)
    ]


def _files(archive: Archive, net: list[Change], workspace: Workspace) -> tuple[ChangedFile, ...]:
    """A renamed file counts once, as in a review."""
    files = {str(change.path): _file(change, workspace) for change in net}
    gone = {str(change.path): change.before for change in net if change.before and change.after == ABSENT}
    new = {str(change.path): change.after for change in net if change.after and change.before == ABSENT}
    with suppress(OutlastError, OSError, TimeoutExpired):  # The snapshots may be on another host.
        for old, name in renames(archive, gone, new) if gone and new else ():
            files[name] = ChangedFile(file=files[name].file, status="renamed", old_name=files.pop(old).file)
    return tuple(files.values())


def _file(change: Change, workspace: Workspace) -> ChangedFile:
    name = changes.shown(change.path, workspace)
    if change.before == ABSENT:
        return ChangedFile(file=name, status="added")
    return ChangedFile(file=name, status="deleted" if change.after == ABSENT else "modified")


def check_of(session: Session) -> CheckResult | None:
    command, last = session.terms.until, session.notes.last_check
    if not command:
        return None
    if session.standing.state == "done" and command in session.standing.reason.text:  # Older records say only this.
        return CheckResult(command=command, result="passed", exit=0)
    if last is None or last.command != command:
        return CheckResult(command=command, result="not_run")
    return CheckResult(command=command, result="passed" if last.code == 0 else "failed", exit=last.code)
