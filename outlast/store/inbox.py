"""What has been said or sent to a session. Each key is taken once, for ever."""

from collections.abc import Collection
from hashlib import sha256
from typing import Literal

from sqlalchemy import ColumnElement, Connection, bindparam, func, insert, select, update

from outlast.contracts.record import Record
from outlast.contracts.transcript import Attachment
from outlast.store.prepared import Prepared
from outlast.store.schema import inbox

_WAITING = Prepared(
    select(inbox.c.data).where(inbox.c.session_id == bindparam("session"), inbox.c.waiting).order_by(inbox.c.seq)
)

Timing = Literal["steer", "follow_up"]


class Input(Record):
    key: str
    text: str
    delivery: Timing = "steer"
    synthetic: bool = False
    """From outlast or a subagent, not from whoever gave the job."""
    documents: tuple[str, ...] = ()
    """Attached text files."""
    attachments: tuple[Attachment, ...] = ()


class Inbox:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def has_seen(self, session_id: str, key: str) -> bool:
        query = select(inbox.c.seq).where(inbox.c.session_id == session_id, inbox.c.key == key)
        return self._connection.scalar(query) is not None

    def mark_seen(self, session_id: str, key: str) -> None:
        """For a command that leaves nothing to admit."""
        self._connection.execute(insert(inbox), {"session_id": session_id, "key": key, "waiting": False})

    def add(self, session_id: str, item: Input) -> None:
        row = {"session_id": session_id, "key": item.key, "waiting": True, "data": item.model_dump_json()}
        self._connection.execute(insert(inbox), row)

    def waiting(self, session_id: str) -> list[Input]:
        return [Input.model_validate_json(data) for data in _WAITING.column(self._connection, session=session_id)]

    def queued(self, session_id: str) -> list[Input]:
        """Of what waits, that which clients show."""
        return [item for item in self.waiting(session_id) if not item.synthetic]

    def mark_admitted(self, session_id: str, key: str) -> None:
        """The content is in the transcript now; only the key stays."""
        row = (inbox.c.session_id == session_id, inbox.c.key == key)
        self._connection.execute(update(inbox).where(*row).values(waiting=False, data=None))

    def add_event(self, session_id: str, name: str, key: str, text: str) -> None:
        """It is kept like an input that has not been admitted, but waits for no step."""
        item = Input(key=_event_prefix(name) + key, text=text)
        row = {"session_id": session_id, "key": item.key, "waiting": False, "data": item.model_dump_json()}
        self._connection.execute(insert(inbox), row)

    def first_event(self, session_ids: Collection[str], name: str) -> tuple[str, Input] | None:
        """The oldest of that name, with the session that it was sent to."""
        query = select(inbox.c.session_id, inbox.c.data).where(*_events_of(session_ids, _event_prefix(name)))
        row = self._connection.execute(query.order_by(inbox.c.seq).limit(1)).first()
        return (row.session_id, Input.model_validate_json(row.data)) if row else None

    def event_count(self, session_id: str) -> int:
        return self._connection.scalar(select(func.count()).where(*_events_of([session_id], "event:"))) or 0


def _event_prefix(name: str) -> str:
    return f"event:{sha256(name.encode()).hexdigest()[:16]}:"


def _events_of(session_ids: Collection[str], prefix: str) -> list[ColumnElement[bool]]:
    untaken = [inbox.c.waiting.is_(False), inbox.c.data.is_not(None)]
    return [inbox.c.session_id.in_(session_ids), *untaken, inbox.c.key.startswith(prefix)]
