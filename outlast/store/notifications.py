"""News for the configured command or webhook, kept until it has been delivered."""

from sqlalchemy import Connection, delete, insert, select, update

from outlast.contracts.session import Pending, State
from outlast.ids import now_ms
from outlast.store.schema import notifications
from outlast.transcript import Shape


class Notification(Shape):
    id: str
    """The same if a crash makes it go out twice."""
    session_id: str
    title: str
    state: State
    reason: str
    cost: float
    pending: tuple[Pending, ...]
    created: int


class Notifications:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def add(self, notification: Notification) -> None:
        self._connection.execute(insert(notifications), {"due": 0, "data": notification.to_json()})

    def due(self) -> dict[int, Notification]:
        query = select(notifications.c.seq, notifications.c.data).where(notifications.c.due <= now_ms())
        rows = self._connection.execute(query.order_by(notifications.c.seq))
        return {seq: Notification.model_validate_json(data) for seq, data in rows}

    def postpone(self, seq: int, until: int) -> None:
        self._connection.execute(update(notifications).where(notifications.c.seq == seq).values(due=until))

    def remove(self, seq: int) -> None:
        self._connection.execute(delete(notifications).where(notifications.c.seq == seq))
