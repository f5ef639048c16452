"""The queue of jobs that wait to land. Each step of the script moves it on, with calls of `merge` and `tell`."""

import math

from outlast.activities.playbooks.book import error_of
from outlast.activities.playbooks.planning import Plan
from outlast.activities.playbooks.tools.jobs import AboutJob, Finish, Tell, TellArguments, own_job
from outlast.activities.playbooks.tools.merge import Entrant, Merge, MergeArguments, Verdict, Verdicts
from outlast.activities.tools.base import ToolError, ToolResult
from outlast.base.text import one_line
from outlast.contracts.record import Record
from outlast.contracts.transcript import JsonObject, ToolCompleted, ToolPart

TOOL = "land"
ROUNDS = 3
_BATCH = 64
_PATIENT_TRIES = 2


class Entry(Record):
    """The note of a `land` call."""

    job: str
    check: str = ""
    message: str = ""
    call: str = ""
    """The merge that it is waiting for, or the call that sees its job to an end."""
    batch: int = _BATCH
    """It is checked together with no more than so many."""
    rounds: int = 0
    tries: int = 0
    """Those that came to nothing because the files changed during the check."""
    holds: tuple[str, ...] = ()
    """The files whose conflicts it has been sent back to settle. Other jobs' changes to them wait."""
    behind: str = ""
    """The job that holds files which it has changed."""


def enter(plan: Plan, arguments: JsonObject) -> str:
    message = one_line(str(arguments.get("message", "")), 80)
    entry = Entry(job=str(arguments.get("job")), check=str(arguments.get("check", "")), message=message)
    job = plan.tx.sessions.find(entry.job)
    part_id = plan.begun(TOOL, arguments, job.title if job else "", entry)
    try:
        job = own_job(plan.tx, plan.session_id, entry.job)
    except ToolError as error:
        plan.close(part_id, str(error))
    else:
        if job.worktree is None and not entry.check:
            plan.close(part_id, ToolResult("Its work is in the playbook's files already."))
    return part_id


def waiting(plan: Plan) -> dict[str, Entry]:
    """By the ids of their calls, first come first."""
    notes = {key: call.effect.recall(Entry) for key, call in plan.open.items() if call.part.tool == TOOL}
    return {key: entry for key, entry in notes.items() if entry}


def settle(plan: Plan) -> None:
    """Act on the calls that have ended."""
    for part_id, entry in waiting(plan).items():
        if entry.call and entry.call not in plan.open:
            after = _after(plan, entry.model_copy(update={"call": ""}), plan.tx.transcripts.call(entry.call))
            if isinstance(after, Entry):
                plan.note(part_id, after)
            else:
                plan.close(part_id, after)


def begin_merge(plan: Plan, is_shipped: bool) -> None:
    """One at a time, of the jobs that are done and that no other call is about."""
    others = [call for call in plan.open.values() if call.part.tool != TOOL]
    if any(call.part.tool == Merge.name for call in others):
        return
    entries, busy = waiting(plan), {job for call in others for job in call.jobs}
    holders = {entry.job for entry in entries.values() if entry.holds}
    ready: dict[str, tuple[str, Entry]] = {}
    for part_id, entry in entries.items():
        if entry.call or entry.job in busy or entry.behind in holders:
            continue
        busy.add(entry.job)
        if plan.tx.sessions.get(entry.job).standing.state == "done":
            ready[entry.job] = part_id, entry
        else:  # A person has continued it, or it was stopped while it mended its work.
            plan.note(part_id, entry.model_copy(update={"call": plan.call(Finish.name, AboutJob(job=entry.job))}))
    if not ready:
        return
    _, first = next(iter(ready.values()))
    batch = [(part_id, entry) for part_id, entry in ready.values() if entry.check == first.check][: first.batch]
    arguments = MergeArguments(
        jobs=[Entrant(job=entry.job, may_wait=not entry.holds, message=entry.message) for _, entry in batch],
        check=first.check,
        held={name: entry.job for entry in entries.values() for name in entry.holds},
        insists=first.tries >= _PATIENT_TRIES,
        trusted=is_shipped,
    )
    call = plan.call(Merge.name, arguments)
    for part_id, entry in batch:
        plan.note(part_id, entry.model_copy(update={"call": call, "behind": ""}))


def _after(plan: Plan, entry: Entry, part: ToolPart) -> Entry | ToolResult | str:
    if not isinstance(part.state, ToolCompleted):
        return _given_up(plan, entry, error_of(part))
    if part.tool != Merge.name:
        return entry
    verdicts = Verdicts.model_validate(part.state.metadata)
    match verdict := verdicts.jobs[entry.job]:
        case Verdict(kind="landed"):
            return ToolResult(f"Landed. {verdict.text}".strip())
        case Verdict(kind="split"):
            return entry.model_copy(update={"batch": math.ceil(verdicts.checked / 2)})
        case Verdict(kind="behind"):
            return entry.model_copy(update={"behind": verdict.text})
        case Verdict(kind="again"):
            return entry.model_copy(update={"tries": entry.tries + verdicts.is_stale})
        case Verdict(kind="back") if entry.rounds < ROUNDS:
            prompt = f"{verdict.text}\n{verdict.advice}"
            call = plan.call(Tell.name, TellArguments(job=entry.job, prompt=prompt, name=f"{part.id}-back"))
            changes = {"call": call, "rounds": entry.rounds + 1, "holds": verdict.files, "batch": _BATCH}
            return entry.model_copy(update=changes)
    rounds = f"It was sent back {ROUNDS} times. " if verdict.kind == "back" else ""
    return _given_up(plan, entry, rounds + verdict.text)


def _given_up(plan: Plan, entry: Entry, why: str) -> str:
    worktree = plan.tx.sessions.get(entry.job).worktree
    return f"It did not land{f', and its work stays on {worktree.branch}' if worktree else ''}. {why}"
