"""Starting, steering, suspending and stopping a job."""

from outlast.base.errors import UsageError
from outlast.base.ids import new_id
from outlast.contracts.reasons import Why
from outlast.contracts.settings import Settings
from outlast.contracts.workspace import Merged
from outlast.jobs import budgets, inputs, orders, sleeping, states
from outlast.jobs.orders import NewConfiguration, Order
from outlast.jobs.scope import Scope, agent_named
from outlast.store import Transaction
from outlast.store.inbox import Input
from outlast.store.records import Configuration, Stop
from outlast.store.requests import Decision
from outlast.store.session import Session, Standing

ABORTED = Stop(state="aborted", reason=Why.REQUESTED.because("Aborted on request."))
_GO_ON = "The job was stopped and has now been resumed. Check where things stand, then go on with it."


def create(tx: Transaction, session: Session) -> None:
    """A session begins as one whose job has ended: its first input begins the next."""
    tx.sessions.add(session.model_copy(update={"standing": Standing(state="done")}))


def unconfigured(tx: Transaction, session: Session) -> Session:
    """For a session that has no configuration until a prompt brings one."""
    blank = Configuration(settings_id=tx.blobs.put(Settings().model_dump_json()), secrets_id="none")
    return session.model_copy(update={"configuration": blank})


def prompt(tx: Transaction, session_id: str, item: Input, order: Order, new: NewConfiguration | None = None) -> bool:
    """Start a job, or add to the one under way. False if this input was taken before."""
    if tx.inbox.has_seen(session_id, item.key):
        return False
    session = tx.sessions.get(session_id)
    if order.script and not (session.terms.script_id or session.is_blank):
        raise UsageError(f"{session_id} is an agent's session. A playbook needs a new one.")
    if order.script is None:
        _refuse_playbook(session)
    orders.apply(tx, session, order, new, afresh=not session.active)
    if order.script:
        _refuse_undone(session)
        inputs.enqueue(tx, session_id, item)
        resume(tx, session_id)  # This also has a script that is waiting look up.
        return True
    if session.active and any(member.standing.hold for member in tx.sessions.lineage(session_id)):
        steer(tx, session_id, item.model_copy(update={"delivery": "steer"}))
        resume(tx, session_id)
        return True
    steer(tx, session_id, item)
    if session.active and (order.auto or order.agent not in (None, session.agent)):
        _ask_again(tx, session.root_id)
    return True


def go_on() -> Input:
    return Input(key=new_id("inp"), text=_GO_ON, synthetic=True)


def _refuse_playbook(session: Session) -> None:
    if session.terms.script_id:
        raise UsageError(
            f"{session.id} is a playbook, and no model reads it. Address one of its jobs, "
            f"or change its script: outlast play FILE -s {session.id}"
        )


def _refuse_in_hand(tx: Transaction, job: Session) -> None:
    if job.of_playbook and job.parent_id and not job.active:
        playbook = tx.sessions.get(job.parent_id)
        if playbook.active and job.id in playbook.notes.play.jobs_in_hand:
            raise UsageError(
                f"The playbook {playbook.id} is landing this job's work, or putting its folder away. "
                "Try again after that."
            )


def _refuse_undone(session: Session) -> None:
    if session.terms.script_id and session.notes.undone:
        raise UsageError("It would count work that was undone as done. Redo that first, or start the playbook anew.")


def steer(tx: Transaction, session_id: str, item: Input) -> None:
    if not item.synthetic:
        _refuse_playbook(tx.sessions.get(session_id))
    _refuse_in_hand(tx, tx.sessions.get(session_id))
    if inputs.enqueue(tx, session_id, item):
        tx.sessions.nudge(session_id)
        sleeping.rouse(tx, session_id)


def suspend(tx: Transaction, session_id: str) -> None:
    session = tx.sessions.get(session_id)
    if not session.active:
        raise UsageError(f"{session_id} has already ended ({session.standing.state}): there is nothing to suspend.")
    if not session.standing.stop:
        states.hold(tx, session_id, Why.REQUESTED.because("Suspended on request."))


def resume(
    tx: Transaction,
    session_id: str,
    item: Input | None = None,
    order: Order | None = None,
    new: NewConfiguration | None = None,
) -> None:
    """Lift every hold on the session, above it and below it, and have whatever waits look again.

    An aborted or failed job goes on too.
    """
    session = tx.sessions.get(session_id)
    if order:
        orders.apply(tx, session, order, new, afresh=False)
    if new:
        tx.sessions.set_notes(session_id, context=tx.sessions.get(session_id).notes.context.but(concessions=()))
    has_failed = session.standing.hold is not None and session.standing.hold.code == Why.JOBS_FAILING
    if item is None and (has_failed or session.standing.state in ("aborted", "failed")):
        _refuse_undone(session)
        item = go_on()
    if item:
        steer(tx, session_id, item)
    if session.standing.state in ("aborted", "failed"):  # What it did before the stop is still this job's.
        kept = {name: getattr(session.notes, name) for name in ("job_mark", "unasked", "todo_reminder")}
        tx.sessions.set_notes(session_id, **kept)
    top = session
    for member in tx.sessions.lineage(session_id):
        if hold := member.standing.hold:
            _refuse_undone(member)
            if hold.code != Why.REQUESTED and (limit := budgets.exhausted(tx, member)):
                raise UsageError(limit.text)
            top = member
    for member in (*tx.sessions.lineage(session_id), *tx.sessions.subtree(session_id)):
        tx.sessions.set_standing(member.id, hold=None)
    for member in filter(lambda member: member.active, tx.sessions.subtree(top.id)):
        tx.sessions.set_standing(member.id, outage="", insists=True)
        states.stir(tx, member.id)
    states.refresh_around(tx, top.id)


def amend(tx: Transaction, session_id: str, order: Order) -> None:
    orders.apply(tx, tx.sessions.get(session_id), order, None, afresh=False)
    tx.sessions.announce(session_id)


def switch_agent(tx: Transaction, session_id: str, name: str) -> None:
    scope = Scope.of(tx, session_id)
    tx.sessions.set_identity(session_id, agent=agent_named(name, scope.settings).name)
    tx.sessions.announce(session_id)
    _ask_again(tx, scope.root.id)


def _ask_again(tx: Transaction, root_id: str) -> None:
    for request in tx.requests.pending(root_id):
        states.has_come(tx, request.session_id, request.id)


def compact(tx: Transaction, session_id: str) -> None:
    """Have the next step write a summary. A session that has ended runs for that step alone."""
    _refuse_playbook(session := tx.sessions.get(session_id))
    if not any(not message.is_summary for message in tx.transcripts.last(session_id, 1)):
        raise UsageError("There is nothing to compact: nothing has been said since the last summary.")
    tx.sessions.set_notes(session_id, context=session.notes.context.but(summary_wanted=True))
    if not session.active:
        ending = Stop.model_validate({"state": session.standing.state, "reason": session.standing.reason})
        budgets.count_afresh(tx, session_id)
        tx.sessions.set_standing(session_id, ended_as=ending)
        states.set_state(tx, session_id, "running")
    tx.sessions.nudge(session_id)


def stop(tx: Transaction, session_id: str, why: Stop = ABORTED) -> None:
    """Record that the session and its descendants end now. Every attempt in flight is fenced by this.

    Ending their commands and closing their calls is the work of `conclude`.
    """
    stopped = [member for member in tx.sessions.subtree(session_id) if member.active]
    inherited = Stop(state="aborted", reason=Why.PARENT_STOPPED.because(f"Stopped together with {session_id}."))
    for member in stopped:
        ending = member.standing.stop or (why if member.id == session_id else inherited)
        tx.sessions.set_standing(member.id, stop=ending, hold=None, sleeps=())
        tx.ledger.fence(member.id)
        # What was acknowledged stays on record, and the next job sees it.
        inputs.admit(tx, member.id, tx.inbox.waiting(member.id))
        states.stir(tx, member.id)
    ids = {member.id for member in stopped}
    for request in tx.requests.pending(tx.sessions.get(session_id).root_id):
        if request.session_id in ids:
            tx.requests.decide(request, Decision(verdict="withdrawn"))
    states.refresh_around(tx, session_id)


def leave_worktree(tx: Transaction, session_id: str, merged: Merged) -> None:
    """Its work is merged, so the session and those that shared its folder go on where it came from."""
    session = tx.sessions.get(session_id)
    assert session.worktree is not None
    for member in tx.sessions.subtree(session_id):
        if member.workspace == session.workspace:
            tx.sessions.set_identity(member.id, workspace=session.worktree.origin, worktree=None)
        elif member.worktree and member.worktree.origin == session.workspace:
            onward = member.worktree.model_copy(update={"origin": session.worktree.origin})
            tx.sessions.set_identity(member.id, worktree=onward)
    tx.sessions.set_identity(
        session_id, merged=(*session.merged, merged.model_copy(update={"step": session.notes.step}))
    )
    tx.sessions.announce(session_id)
