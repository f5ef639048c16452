"""`merge`: put some jobs' work on the tip, check the result, and only then move the tip."""

import asyncio
import shutil
from collections.abc import Awaitable
from typing import Literal

from pydantic import Field

from outlast.activities.playbooks.tools import commands, records
from outlast.activities.playbooks.tools.commands import Section
from outlast.activities.tools.arguments import ToolArguments
from outlast.activities.tools.base import CallContext, Later, OutcomeUnknown, Tool, ToolResult, failing_the_call
from outlast.activities.tools.shell import time_limit
from outlast.activities.tools.shell.bash import CANNOT_START
from outlast.base import faults
from outlast.base.errors import OutlastError
from outlast.base.text import clean, middle_cut
from outlast.contracts.record import Record
from outlast.contracts.workspace import Merged, Workspace
from outlast.jobs import control, sleeping
from outlast.permissions.access import Access, ShellCommand
from outlast.store import Transaction
from outlast.store.errors import StoreUnavailable
from outlast.store.session import Session
from outlast.workspaces.snapshots import Archive
from outlast.workspaces.snapshots.diffs import Patch, between
from outlast.workspaces.worktrees import landing, merging
from outlast.workspaces.worktrees.checkout import Checkout, git_at, listed
from outlast.workspaces.worktrees.files import InTheWay
from outlast.workspaces.worktrees.landing import Candidate, Offer, Target

_OUTPUT_BYTES = 8000
_LEAVE_GIT = "Only edit files: outlast commits them, and tries again."


class Entrant(ToolArguments):
    job: str
    may_wait: bool
    message: str = ""


class MergeArguments(ToolArguments):
    jobs: list[Entrant]
    check: str = ""
    held: dict[str, str] = Field(default_factory=dict)
    """Files, with the job that is settling their conflicts."""
    insists: bool = False
    """Changes that came during the check do not hold it up once more."""
    trusted: bool = False


class Verdict(Record):
    kind: Literal["landed", "back", "split", "again", "behind", "failed"]
    text: str = ""
    advice: str = ""
    files: tuple[str, ...] = ()


class Verdicts(Record):
    jobs: dict[str, Verdict]
    checked: int = 0
    is_stale: bool = False


class _Note(Record):
    candidate: Candidate
    is_moving: bool = False


class Merge(Tool[MergeArguments]):
    name = "merge"
    arguments = MergeArguments
    runs_commands = True
    writes_after_its_command = True

    def title(self, arguments: MergeArguments, workspace: Workspace) -> str:
        count = len(arguments.jobs)
        return f"{count} job{'s' * (count != 1)}" + f", checked with {arguments.check}" * bool(arguments.check)

    def accesses(self, arguments: MergeArguments, workspace: Workspace) -> list[Access]:
        return [ShellCommand(arguments.check, workspace.directory)] if arguments.check and not arguments.trusted else []

    async def run(self, arguments: MergeArguments, context: CallContext) -> ToolResult:
        with failing_the_call():
            verdicts = await _Round(arguments, context).run()
        lines = [f"{job}: {verdict.kind}" for job, verdict in verdicts.jobs.items()]
        return ToolResult("\n".join(lines), verdicts.model_dump(mode="json"))

    async def interrupt(self, context: CallContext) -> str:
        return await commands.interrupt(context)


class _Round:
    """After a crash, it goes on from its note. Each of its changes to git finds out whether it has been made."""

    def __init__(self, arguments: MergeArguments, context: CallContext) -> None:
        self._arguments, self._context, self._store = arguments, context, context.host.store
        self._journal, playbook = Section(context.journal, "merge"), context.scope.session
        own = Checkout.of(playbook.worktree, playbook.workspace) if playbook.worktree else None
        self._target = Target(playbook.workspace.root, own, context.host.home.folder("worktrees"))

    async def run(self) -> Verdicts:
        ids = [entrant.job for entrant in self._arguments.jobs]
        jobs = await self._store.read(lambda tx: {job_id: tx.sessions.get(job_id) for job_id in ids})
        note = self._journal.recall(_Note) or await self._prepare(jobs)
        candidate = note.candidate
        verdicts = dict.fromkeys(ids, Verdict(kind="again"))
        verdicts |= {job: Verdict(kind="behind", text=holder) for job, holder in candidate.behind.items()}
        verdicts |= {job: Verdict(kind="failed", text=why) for job, why in candidate.faults.items()}
        fitting = list(candidate.fitting)
        try:
            code, output = await self._check(candidate) if fitting and not note.is_moving else (0, "")
        except OutcomeUnknown:  # It ran on a copy, so running it again does no harm.
            return Verdicts(jobs=verdicts)
        if code is None and time_limit.REACHED in output:  # That says nothing about the work.
            return Verdicts(jobs=verdicts)
        if code != 0:
            verdicts |= {job: await _alone(self._red(jobs[job], candidate, code, output)) for job in fitting}
            return Verdicts(jobs=verdicts, checked=len(fitting))
        try:
            if fitting and not await self._move(note):
                return Verdicts(jobs=verdicts, is_stale=True)
        except InTheWay as error:
            verdict = Verdict(kind="split" if len(fitting) > 1 else "failed", text=str(error))
            return Verdicts(jobs=verdicts | dict.fromkeys(fitting, verdict), checked=len(fitting))
        verdicts |= {job: await _alone(self._landed(jobs[job], candidate)) for job in fitting}
        held = set[str]()
        for job, files in candidate.conflicts.items():
            if held.isdisjoint(files):  # Or it would settle a conflict that is about to change.
                verdicts[job] = await _alone(self._conflicting(jobs[job], candidate))
                held.update(verdicts[job].files)
        return Verdicts(jobs=verdicts, checked=len(fitting))

    async def _prepare(self, jobs: dict[str, Session]) -> _Note:
        offers = [
            Offer(
                job.id,
                entrant.message or job.title,
                Checkout.of(job.worktree, job.workspace),
                job.worktree,
                entrant.may_wait,
            )
            for entrant in self._arguments.jobs
            if (job := jobs[entrant.job]).worktree and job.worktree.base
        ]
        candidate = await asyncio.to_thread(landing.propose, self._target, offers, self._arguments.held)
        offered = {offer.id for offer in offers}
        candidate.fitting.extend(job for job in jobs if job not in offered)  # They bring nothing, and are checked.
        await self._journal.note(note := _Note(candidate=candidate))
        faults.reach("landing.prepared")
        return note

    async def _check(self, candidate: Candidate) -> tuple[object, str]:
        context, playbook = self._context, self._context.scope.session
        if not self._arguments.check:
            return 0, ""
        planned, stage = landing.stage(context.host.home, playbook.id, playbook.workspace)
        if not commands.has_begun(context):
            await commands.open_worktree(context, planned, stage, uncommitted=False)
            await asyncio.to_thread(landing.put_on_stage, stage, candidate.head)
        result = await commands.run(context, self._arguments.check, stage)
        faults.reach("landing.checked")
        if result.metadata.get("exit") in context.scope.pending_codes:
            raise Later(f"Waiting for the check: {self._arguments.check}", sleeping.pause_after(context.sleep))
        return result.metadata.get("exit"), middle_cut(result.output, _OUTPUT_BYTES)

    async def _move(self, note: _Note) -> bool:
        is_checked = bool(self._arguments.check) and not self._arguments.insists
        if not note.is_moving:
            if is_checked and await asyncio.to_thread(landing.has_changed, self._target, note.candidate):
                return False
            await self._journal.note(note.model_copy(update={"is_moving": True}))
        has_moved = await asyncio.to_thread(landing.move, self._target, note.candidate)
        faults.reach("landing.moved")
        return has_moved

    async def _red(self, job: Session, candidate: Candidate, code: object, output: str) -> Verdict:
        shown = f"$ {self._arguments.check}\n{output}"
        if code in CANNOT_START:
            return Verdict(kind="failed", text=f"The check cannot start:\n{shown}")
        if len(candidate.fitting) > 1:
            return Verdict(kind="split")
        await self._catch_up(job, candidate.tip, candidate)
        advice = f"What others have landed is in your files now. Make that command pass. {_LEAVE_GIT}"
        return Verdict(kind="back", text=f"With this work, the check fails:\n{shown}", advice=advice)

    async def _conflicting(self, job: Session, candidate: Candidate) -> Verdict:
        files = await self._catch_up(job, candidate.head, candidate)
        if not (files := sorted({*files, *candidate.marked.get(job.id, ())})):
            return Verdict(kind="again")
        advice = (
            "What others have landed is in your files now. Between the markers, their side comes first, and then "
            f"yours. Keep what both meant, and remove every marker. {_LEAVE_GIT}"
        )
        text = f"This work conflicts with what has landed since, in: {listed(files)}."
        return Verdict(kind="back", text=text, advice=advice, files=tuple(files))

    async def _catch_up(self, job: Session, tip: str, candidate: Candidate) -> list[str]:
        if not (job.worktree and (work := candidate.works.get(job.id))):
            return []
        checkout, base = Checkout.of(job.worktree, job.workspace), candidate.bases[job.id]
        files = await asyncio.to_thread(landing.catch_up, checkout, work, tip, base)
        faults.reach("landing.sent_back")
        await records.set_worktree(self._context, job.id, job.worktree.model_copy(update={"base": tip}))
        return files

    async def _landed(self, job: Session, candidate: Candidate) -> Verdict:
        if (work := candidate.works.get(job.id)) is None:
            return Verdict(kind="landed")
        home, notes = self._context.host.home, []
        if worktree := job.worktree:
            checkout, target = Checkout.of(worktree, job.workspace), self._target.folder
            notes = await asyncio.to_thread(landing.deliver_rest, checkout, worktree, work, target)
            files = await asyncio.to_thread(between, git_at(target), candidate.bases[job.id], work, "--binary")
            aside = tuple(await asyncio.to_thread(merging.left_aside, checkout, work))
            merged = Merged(worktree=worktree, workspace=job.workspace, commit=work, left_aside=aside)
            await records.attempt_of(self._context).write(_record_landing, job.id, merged, Patch(files=tuple(files)))
            faults.reach("landing.recorded")
        else:
            merged = job.merged[-1]
        checkout = Checkout.of(merged.worktree, merged.workspace)
        notes += await asyncio.to_thread(landing.clear_away, home, checkout, work)
        # Its patch is stored, and a thousand jobs must not leave a thousand copies of the project.
        await asyncio.to_thread(shutil.rmtree, Archive(home, checkout.folder).folder, ignore_errors=True)
        return Verdict(kind="landed", text=clean(" ".join(notes)))


async def _alone(verdict: Awaitable[Verdict]) -> Verdict:
    """Trouble with one job's folder is not that of the others, which may have landed already."""
    try:
        return await verdict
    except StoreUnavailable:
        raise
    except OutlastError as error:
        return Verdict(kind="failed", text=clean(str(error)))


def _record_landing(tx: Transaction, job_id: str, merged: Merged, patch: Patch) -> None:
    if tx.sessions.get(job_id).worktree == merged.worktree:
        stored = tx.blobs.put(patch.model_dump_json())
        control.leave_worktree(tx, job_id, merged.model_copy(update={"patch_id": stored}))
