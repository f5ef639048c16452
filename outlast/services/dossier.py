"""All that a person needs at hand to decide about one job."""

from pydantic import Field

from outlast.contracts.transcript import Shape
from outlast.jobs import budgets, endings
from outlast.services.triage import JobRow, row_of
from outlast.store import Transaction
from outlast.store.inbox import Timing
from outlast.store.requests import Request

_MOST_REQUESTS = 10


class Named(Shape):
    id: str
    title: str


class Queued(Shape):
    """A message that the model has yet to take."""

    id: str
    text: str
    delivery: Timing


class Gauge(Shape):
    code: str = Field(description="The reason that it would stop for")
    limit: float
    used: float


class Dossier(Shape):
    row: JobRow
    ancestors: list[Named] = Field(description="The root first")
    children: int
    queued: list[Queued]
    gauges: list[Gauge] = Field(description="Of the limits that bind it")
    stuck: JobRow | None = Field(description="The first job below it that is suspended for a cause of its own")
    check_output: str
    began_on: str | None = Field(description="The branch that a merge goes into")


def read(tx: Transaction, session_id: str) -> tuple[Dossier, list[tuple[Request, str]], str]:
    """With its first requests, each with the title of whoever asks, and its answer."""
    session, *above = tx.sessions.lineage(session_id)
    last, held = session.notes.last_check, (one for one in tx.sessions.hindered(session.root_id) if one.standing.hold)
    stuck = next((one for one in held if one.id != session_id and tx.sessions.is_within(one.id, session_id)), None)
    found = Dossier(
        row=row_of(tx, session),
        ancestors=[Named(id=member.id, title=member.title) for member in reversed(above)],
        children=tx.triage.child_count(session_id),
        queued=[Queued(id=item.key, text=item.text, delivery=item.delivery) for item in tx.inbox.queued(session_id)],
        gauges=[
            Gauge(code=gauge.why, limit=gauge.limit, used=gauge.used)
            for gauge in budgets.gauges(budgets.holder(tx, session_id))
        ],
        stuck=row_of(tx, stuck) if stuck else None,
        check_output=last.output if last and last.command == session.terms.until else "",
        began_on=session.worktree.began_on if session.worktree else None,
    )
    requests = map(tx.requests.get, session.standing.pending[:_MOST_REQUESTS])
    asked = [(request, tx.sessions.get(request.session_id).title) for request in requests]
    return found, asked, "" if session.active else endings.last_words(tx, session_id)
