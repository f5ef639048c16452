"""What a session was asked, and what it has yet to read: what `SessionInfo` leaves out."""

from outlast.contracts.transcript import Shape
from outlast.jobs import budgets
from outlast.store import Transaction


class Limit(Shape):
    name: str
    """The reason's code for when it is reached, such as `max_cost`."""
    limit: float
    used: float


class Glance(Shape):
    folder: str
    """Where its tree was started."""
    until: str | None
    limits: tuple[Limit, ...]
    protect: tuple[str, ...]
    queued: tuple[str, ...]
    """Steers and follow-ups that the model has not been given yet."""


def glance(tx: Transaction, session_id: str) -> Glance:
    session = tx.sessions.get(session_id)
    return Glance(
        folder=tx.sessions.get(session.root_id).folder,
        until=session.terms.until,
        limits=tuple(Limit(name=item.why.value, limit=item.limit, used=item.used) for item in budgets.gauges(session)),
        protect=session.terms.protect,
        queued=tuple(item.text for item in tx.inbox.queued(session_id)),
    )
