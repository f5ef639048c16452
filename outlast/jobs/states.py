"""The state that people see, derived from holds, pending requests and effects in flight."""

from collections.abc import Sequence

from outlast.contracts.session import Pending, State, Status
from outlast.contracts.steps import Child, Wait
from outlast.ids import derived_id, now_ms
from outlast.store import Transaction
from outlast.store.notifications import Notification
from outlast.store.records import Session
from outlast.store.requests import Request
from outlast.store.sessions import descend
from outlast.text import one_line

BY_A_PERSON = "Suspended on request."
_MOST_LISTED = 25
_TODO_MARKS = {"pending": "☐", "in_progress": "▶", "completed": "☑", "cancelled": "☒"}


def refresh(tx: Transaction, session_id: str, *, informed: bool = False) -> None:
    """Bring the states of the session's tree up to date. `informed`: its own workflow gets the news as a result."""
    root_id = tx.sessions.get(session_id).root_id
    active = [session for session in tx.sessions.subtree(root_id) if session.active]
    requests = tx.requests.pending(root_id)
    busy = tx.ledger.busy_sessions([session.id for session in active])
    parents = {session.parent_id for session in active}
    for session in active:
        below = descend(active, session.id)
        ids = {member.id for member in below}
        asked = [request for request in requests if request.session_id in ids]
        state, reason = _derive(tx.sessions.lineage(session.id), below, asked, busy)
        pending = tuple(request.id for request in asked)
        is_idle = all(member.outage or member.id in parents for member in below)
        ticks = state == "running" and not (is_idle and not busy & ids)
        if (state, reason, pending, ticks) != (session.state, session.reason, session.pending, session.clock.ticks):
            set_state(tx, session.id, state, reason, pending, is_idle=not ticks)
            if not (informed and session.id == session_id):
                tx.sessions.wake(session.id)


def _derive(
    lineage: Sequence[Session], below: Sequence[Session], asked: Sequence[Request], busy: set[str]
) -> tuple[State, str]:
    if any(session.stop for session in lineage):
        return "running", ""
    if hold := next((session.hold for session in lineage if session.hold), None):
        still_working = any(session.id in busy for session in below)
        cause = "" if hold == BY_A_PERSON else f" {hold}"
        return ("running", f"Suspending after the work in flight.{cause}") if still_working else ("suspended", hold)
    if unknown := next((request for request in asked if request.kind == "unknown"), None):
        return "suspended", f"The outcome is unknown: {unknown.title}"
    if asked:
        return "waiting", f"Needs {'an answer' if asked[0].kind == 'question' else 'approval'}: {asked[0].title}"
    if held := next((session for session in below if session.hold), None):
        return "waiting", f"Subagent {held.id} is suspended. {held.hold}"
    if delayed := next((session for session in below if session.outage), None):
        return "running", delayed.outage if delayed is below[0] else f"Subagent {delayed.id}: {delayed.outage}"
    return "running", ""


def set_state(
    tx: Transaction, session_id: str, state: State, reason: str, pending: tuple[str, ...] = (), *, is_idle: bool = False
) -> None:
    """`is_idle`: all that it has to do is to wait for a provider."""
    before = tx.sessions.get(session_id)
    clock = before.clock.set_running(state == "running" and not is_idle, now_ms())
    session = tx.sessions.change(session_id, state=state, reason=reason, pending=pending, clock=clock)
    tx.sessions.announce(session_id)
    is_news = state != before.state or not set(pending) <= set(before.pending)
    if session.job and session.job.notifies and is_news and state != "running" and reason != BY_A_PERSON:
        tx.notifications.add(_notification(session, status(tx, session_id)))


def _notification(session: Session, current: Status) -> Notification:
    return Notification(
        id=derived_id("inp", session.id, str(session.revision)),
        session_id=session.id,
        title=session.title,
        state=session.state,
        reason=session.reason,
        cost=current.cost,
        unpriced=current.unpriced,
        pending=current.pending,
        created=now_ms(),
    )


def status(tx: Transaction, session_id: str) -> Status:
    """Bounded in size: it goes into the workflow's history."""
    session = tx.sessions.get(session_id)
    requests = map(tx.requests.get, session.pending[:_MOST_LISTED])
    return Status(
        state=session.state,
        reason=one_line(session.reason, 500),
        step=session.step,
        cost=session.tree_usage.cost,
        unpriced=bool(session.tree_usage.unpriced),
        pending=tuple(Pending(id=r.id, session=r.session_id, kind=r.kind, title=r.title) for r in requests),
        todos=tuple(f"{_TODO_MARKS[t.status]} {one_line(t.content, 80)}" for t in session.todos[:_MOST_LISTED]),
        notice=one_line(session.notice, 300),
        revision=session.revision,
        nudges=session.nudges,
    )


def wait(
    tx: Transaction, session_id: str, reason: str = "", *, seconds: float | None = None, child: Child | None = None
) -> Wait:
    """Tell the session's workflow to wait."""
    refresh(tx, session_id, informed=True)
    return Wait(status=status(tx, session_id), reason=one_line(reason, 150), seconds=seconds, child=child)
