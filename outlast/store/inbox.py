"""What has been said to a session. Each key is taken once, for ever."""

from typing import Literal

from sqlalchemy import Connection, bindparam, insert, select, update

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

    def mark_admitted(self, session_id: str, key: str) -> None:
        """The content is in the transcript now; only the key stays."""
        row = (inbox.c.session_id == session_id, inbox.c.key == key)
        self._connection.execute(update(inbox).where(*row).values(waiting=False, data=None))
