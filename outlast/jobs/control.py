"""Starting, steering, suspending and stopping a job."""

from dataclasses import dataclass, field
from typing import Literal

from outlast.errors import UsageError
from outlast.ids import new_id
from outlast.jobs import budgets, inputs
from outlast.jobs.states import BY_A_PERSON, refresh, set_state
from outlast.settings import Budget, Settings
from outlast.store import Transaction
from outlast.store.inbox import Input
from outlast.store.records import Clock, Detour, Ending, Job, Session, Stop
from outlast.store.requests import Decision
from outlast.transcript import JsonObject, ModelRef
from outlast.workspace import Merged

Clearable = Literal["until", "budget"]

ABORTED = Stop(state="aborted", reason="Aborted on request.")
_GO_ON = "The job was stopped and has now been resumed. Check where things stand, then go on with it."


@dataclass(frozen=True)
class Configuration:
    """A configuration and an environment, as a client has just read them."""

    settings_json: str
    secrets_id: str
    notifies: bool


@dataclass(frozen=True)
class Terms:
    """What a person sets for a job. What is None stays as it was."""

    configuration: Configuration | None = None
    agent: str | None = None
    model: ModelRef | None = None
    auto: bool | None = None
    until: str | None = None
    answer_schema: JsonObject | None = None
    direct: bool = False
    budget: Budget = field(default_factory=Budget)
    traceparent: str = ""
    clears: frozenset[Clearable] = frozenset()


def create(tx: Transaction, session: Session) -> None:
    """A session begins as one whose job has ended: its first input begins the next."""
    tx.sessions.add(session.model_copy(update={"state": "done"}))


def unconfigured(tx: Transaction, session: Session) -> Session:
    """For a session that has no configuration until a prompt brings one."""
    job = Job(settings_id=tx.blobs.put(Settings().model_dump_json()), secrets_id="none")
    return session.model_copy(update={"job": job})


def prompt(tx: Transaction, session_id: str, item: Input, terms: Terms) -> bool:
    """Start a job, or add to the one under way. False if this input was taken before."""
    if tx.inbox.has_seen(session_id, item.key):
        return False
    session = tx.sessions.get(session_id)
    _amend(tx, session, terms, afresh=not session.active)
    if session.active and any(member.hold for member in tx.sessions.lineage(session_id)):
        steer(tx, session_id, item.model_copy(update={"delivery": "steer"}))
        resume(tx, session_id)
    else:
        steer(tx, session_id, item)
    return True


def steer(tx: Transaction, session_id: str, item: Input) -> None:
    if inputs.enqueue(tx, session_id, item):
        tx.sessions.nudge(session_id)


def suspend(tx: Transaction, session_id: str, reason: str = BY_A_PERSON) -> None:
    session = tx.sessions.get(session_id)
    if not session.active:
        raise UsageError(f"{session_id} has already ended ({session.state}): there is nothing to suspend.")
    if not session.hold and not session.stop:
        tx.sessions.change(session_id, hold=reason)
        refresh(tx, session_id)


def resume(tx: Transaction, session_id: str, item: Input | None = None, terms: Terms | None = None) -> None:
    """Lift every hold on the session, above it and below it, and end any wait for a provider.

    An aborted or failed job goes on too.
    """
    session = tx.sessions.get(session_id)
    if terms:
        _amend(tx, session, terms, afresh=False)
    if terms and terms.configuration:
        tx.sessions.change(session_id, context=tx.sessions.get(session_id).context.but(concessions=()))
    if item is None and session.state in ("aborted", "failed"):
        item = Input(key=new_id("inp"), text=_GO_ON, synthetic=True)
    if item:
        steer(tx, session_id, item)
    lineage = tx.sessions.lineage(session_id)
    if lineage[-1].hold and lineage[-1].hold != BY_A_PERSON and (limit := budgets.exhausted(tx, lineage[-1])):
        raise UsageError(limit)
    held = [member for member in (*lineage[1:], *tx.sessions.subtree(session_id)) if member.hold]
    for member in held:
        tx.sessions.change(member.id, hold=None)
    top = next((member for member in reversed(lineage) if member in held), session)
    for member in tx.sessions.subtree(top.id):
        if member.active:
            tx.sessions.change(member.id, outage="", insists=True)
            tx.sessions.nudge(member.id)
    refresh(tx, session_id)


def compact(tx: Transaction, session_id: str) -> None:
    """Have the next step write a summary. A session that has ended runs for that step alone."""
    session = tx.sessions.get(session_id)
    if not any(not message.is_summary for message in tx.transcripts.last(session_id, 1)):
        raise UsageError("There is nothing to compact: nothing has been said since the last summary.")
    tx.sessions.change(session_id, context=session.context.but(summary_wanted=True))
    if not session.active:
        job = session.job and session.job.model_copy(update={"baseline": session.tree_usage})
        ending = Ending.model_validate({"state": session.state, "reason": session.reason})
        tx.sessions.change(session_id, job=job, clock=Clock(), ended_as=ending)
        set_state(tx, session_id, "running", "")
    tx.sessions.nudge(session_id)


def stop(tx: Transaction, session_id: str, why: Stop = ABORTED) -> None:
    """Record that the session and its descendants end now. Every attempt in flight is fenced by this.

    Ending their commands and closing their calls is the work of `conclude`.
    """
    stopped = [member for member in tx.sessions.subtree(session_id) if member.active]
    for member in stopped:
        inherited = Stop(state="aborted", reason=f"Stopped together with {session_id}.")
        tx.sessions.change(member.id, stop=member.stop or (why if member.id == session_id else inherited), hold=None)
        tx.ledger.fence(member.id)
        # What was acknowledged stays on record, and the next job sees it.
        inputs.admit(tx, member.id, tx.inbox.waiting(member.id))
        tx.sessions.nudge(member.id)
    ids = {member.id for member in stopped}
    for request in tx.requests.pending(tx.sessions.get(session_id).root_id):
        if request.session_id in ids:
            tx.requests.decide(request, Decision(verdict="withdrawn"))
    refresh(tx, session_id)


def leave_worktree(tx: Transaction, session_id: str, merged: Merged) -> None:
    """Its work is merged, so the session and those that shared its folder go on where it came from."""
    session = tx.sessions.get(session_id)
    assert session.worktree is not None
    for member in tx.sessions.subtree(session_id):
        if member.workspace == session.workspace:
            tx.sessions.change(member.id, workspace=session.worktree.origin, worktree=None)
        elif member.worktree and member.worktree.origin == session.workspace:
            onward = member.worktree.model_copy(update={"origin": session.worktree.origin})
            tx.sessions.change(member.id, worktree=onward)
    tx.sessions.change(session_id, merged=(*session.merged, merged.model_copy(update={"step": session.step})))
    tx.sessions.announce(session_id)


def _amend(tx: Transaction, session: Session, terms: Terms, *, afresh: bool) -> None:
    """A root that starts `afresh` keeps its check and its limits, and no other term of its last job."""
    root = tx.sessions.get(session.root_id)
    job = root.job
    if given := terms.configuration:
        frozen = Job(
            settings_id=tx.blobs.put(given.settings_json),
            secrets_id=given.secrets_id,
            notifies=given.notifies,
            inventory_id="",
            until=job and job.until,
        )
        keeps_terms = job and not (afresh and session.id == root.id)
        job = job.model_copy(update=frozen.model_dump(exclude_unset=True)) if job and keeps_terms else frozen
    assert job is not None
    if afresh and session.id == root.id:
        anew = {"answer_schema": None, "auto": False, "traceparent": terms.traceparent}
        job = job.model_copy(update=anew)
    budget = (Budget() if "budget" in terms.clears else job.budget).model_copy(
        update=terms.budget.model_dump(exclude_none=True)
    )
    auto = job.auto if terms.auto is None else terms.auto
    until = terms.until or (None if "until" in terms.clears else job.until)
    changes = {"budget": budget, "auto": auto, "until": until}
    schema = job.answer_schema if terms.answer_schema is None else terms.answer_schema
    tx.sessions.change(root.id, job=job.model_copy(update={**changes, "answer_schema": schema}))
    if terms.direct:
        if session.active or session.parent_id:
            raise UsageError("A job that is under way, or a subagent's, cannot be taken over with --direct.")
        tx.sessions.change(session.id, direct=True)
    agent, model = terms.agent or session.agent, terms.model or session.model
    tx.sessions.change(session.id, agent=agent, detour=Detour())
    # Subagents that are at work on the same model have the same reason to leave it.
    for member in tx.sessions.subtree(session.id) if model != session.model else ():
        if member.id == session.id or (member.active and member.model == session.model):
            context = member.context.but(ceiling=None, density=1.0)
            tx.sessions.change(member.id, model=model, context=context, detour=Detour())
