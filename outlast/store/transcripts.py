"""Messages and parts."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator

from pydantic import ConfigDict, TypeAdapter
from sqlalchemy import ColumnElement, Connection, bindparam, delete, func, insert, select, update

from outlast.contracts.transcript import AssistantMessage, Message, MessageInfo, Part, ToolPart, UserMessage
from outlast.store.errors import BrokenRecord
from outlast.store.events import Events, EventType
from outlast.store.prepared import Prepared
from outlast.store.schema import messages, parts
from outlast.store.sessions import Sessions
from outlast.store.unknown_fields import keeping_unknown

_INFO = TypeAdapter[MessageInfo](MessageInfo, config=ConfigDict(defer_build=True))
_PART = TypeAdapter[Part](Part, config=ConfigDict(defer_build=True))

_ADD_MESSAGE, _ADD_PART = Prepared(insert(messages)), Prepared(insert(parts))
_SET_MESSAGE = Prepared(update(messages).where(messages.c.id == bindparam("message")))
_SET_PART = Prepared(update(parts).where(parts.c.id == bindparam("part")))
_DROP_PART = Prepared(delete(parts).where(parts.c.id == bindparam("part")))
_GET_MESSAGE = Prepared(select(messages.c.data).where(messages.c.id == bindparam("id")))
_GET_PART = Prepared(select(parts.c.data).where(parts.c.id == bindparam("id")))
_PARTS_OF = Prepared(select(parts.c.data).where(parts.c.message_id == bindparam("message")).order_by(parts.c.seq))
_SEQ_OF = select(messages.c.seq).where(messages.c.id == bindparam("after")).scalar_subquery()
_IN_RANGE: tuple[ColumnElement[bool], ...] = (
    messages.c.session_id == bindparam("session"),
    messages.c.seq > func.coalesce(_SEQ_OF, 0),
)
_MESSAGES = Prepared(select(messages.c.data).where(*_IN_RANGE).order_by(messages.c.seq))
_PARTS = Prepared(
    select(parts.c.data)
    .join(messages, messages.c.id == parts.c.message_id)
    .where(*_IN_RANGE)
    .order_by(messages.c.seq, parts.c.seq)
)


class Transcripts:
    def __init__(self, connection: Connection, sessions: Sessions, events: Events) -> None:
        self._connection = connection
        self._sessions = sessions
        self._events = events

    def of(self, session_id: str, after: str = "") -> list[Message]:
        """A session's messages in order: all of them, or those after the one with this id."""
        by_message: defaultdict[str, list[Part]] = defaultdict(list)
        for part in map(_PART.validate_json, _PARTS.column(self._connection, session=session_id, after=after)):
            by_message[part.message_id].append(part)
        infos = map(_INFO.validate_json, _MESSAGES.column(self._connection, session=session_id, after=after))
        return [Message(info=info, parts=tuple(by_message[info.id])) for info in infos]

    def last(self, session_id: str, count: int) -> list[Message]:
        """Newest first."""
        query = select(messages.c.id).where(messages.c.session_id == session_id).order_by(messages.c.seq.desc())
        ids = self._connection.scalars(query.limit(count)).all()
        return list(map(self.message, ids))

    def page(self, session_id: str, count: int | None, before: str = "") -> list[Message]:
        """The last so many messages, or those before the one with this id, oldest first."""
        conditions = [messages.c.session_id == session_id, *([messages.c.seq < _SEQ_OF] if before else [])]
        query = select(messages.c.data).where(*conditions).order_by(messages.c.seq.desc()).limit(count)
        infos = map(_INFO.validate_json, reversed(self._connection.scalars(query, {"after": before}).all()))
        return [Message(info=info, parts=tuple(self.parts(info.id))) for info in infos]

    def user_messages(self, session_id: str) -> Iterator[UserMessage]:
        """Newest first. A reply names the latest one before it, so the steps between two are not read."""
        found = self._latest(session_id)
        while found:
            seq, info = found
            earlier = messages.c.seq < seq
            if isinstance(info, UserMessage):
                yield info
                found = self._latest(session_id, earlier)
            else:
                found = self._latest(session_id, earlier, messages.c.id == info.parent_id)

    def last_older_than(self, session_id: str, time: int) -> MessageInfo | None:
        """Of the messages at the transcript's start that were created before this time. It reads only a few."""

        def at(seq: int) -> MessageInfo | None:
            return found[1] if (found := self._latest(session_id, messages.c.seq <= seq)) else None

        def is_newer(seq: int) -> bool:
            return (info := at(seq)) is not None and info.time.created >= time

        last = self._latest(session_id)
        return at(bisect_left(range(last[0] + 1), True, key=is_newer) - 1) if last else None

    def find_info(self, message_id: str) -> MessageInfo | None:
        data = _GET_MESSAGE.value(self._connection, id=message_id)
        return None if data is None else _INFO.validate_json(data)

    def message(self, message_id: str) -> Message:
        return Message(info=self.info(message_id), parts=tuple(self.parts(message_id)))

    def infos(self, session_id: str) -> list[MessageInfo]:
        return list(map(_INFO.validate_json, _MESSAGES.column(self._connection, session=session_id, after="")))

    def info(self, message_id: str) -> MessageInfo:
        if info := self.find_info(message_id):
            return info
        raise BrokenRecord("a record is missing")

    def reply(self, message_id: str) -> AssistantMessage:
        info = self.info(message_id)
        assert isinstance(info, AssistantMessage)
        return info

    def parts(self, message_id: str) -> list[Part]:
        return [_PART.validate_json(data) for data in _PARTS_OF.column(self._connection, message=message_id)]

    def part(self, part_id: str) -> Part | None:
        data = _GET_PART.value(self._connection, id=part_id)
        return None if data is None else _PART.validate_json(data)

    def call(self, part_id: str) -> ToolPart:
        part = self.part(part_id)
        assert isinstance(part, ToolPart)
        return part

    def add_message(self, info: MessageInfo, copy_of: str = "") -> None:
        data = self._message_json(info, copy_of) if copy_of else info.to_json()
        _ADD_MESSAGE.run(self._connection, id=info.id, session_id=info.session_id, data=data)
        self._log(info.session_id, "message", info.id)

    def replace_message(self, info: MessageInfo) -> None:
        _SET_MESSAGE.run(self._connection, message=info.id, data=self._message_json(info, info.id))
        self._log(info.session_id, "message", info.id)

    def add_part(self, part: Part, copy_of: str = "") -> None:
        data = self._part_json(part, copy_of) if copy_of else part.to_json()
        _ADD_PART.run(self._connection, id=part.id, message_id=part.message_id, data=data)
        self._log(part.session_id, "part", part.id)

    def replace_part(self, part: Part) -> None:
        """The new version supersedes whatever was streamed."""
        _SET_PART.run(self._connection, part=part.id, data=self._part_json(part, part.id))
        self._events.drop_deltas(part.id)
        self._log(part.session_id, "part", part.id)

    def move_part_last(self, part: Part) -> None:
        """As `replace_part`, and it now comes after its message's other parts."""
        _DROP_PART.run(self._connection, part=part.id)
        self._events.drop_deltas(part.id)
        self.add_part(part)

    def remove_part(self, part: Part) -> None:
        _DROP_PART.run(self._connection, part=part.id)
        self._events.drop_deltas(part.id)
        self._log(part.session_id, "removed", f"{part.session_id}/{part.message_id}/{part.id}")

    def stream(self, part: Part, text: str) -> None:
        self._log(part.session_id, "delta", part.id, text)

    def _latest(self, session_id: str, *conditions: ColumnElement[bool]) -> tuple[int, MessageInfo] | None:
        query = select(messages.c.seq, messages.c.data).where(messages.c.session_id == session_id, *conditions)
        row = self._connection.execute(query.order_by(messages.c.seq.desc()).limit(1)).first()
        return (row.seq, _INFO.validate_json(row.data)) if row else None

    def _message_json(self, info: MessageInfo, stored_id: str) -> str:
        return keeping_unknown(_GET_MESSAGE.value(self._connection, id=stored_id), info, exclude_none=True)

    def _part_json(self, part: Part, stored_id: str) -> str:
        return keeping_unknown(_GET_PART.value(self._connection, id=stored_id), part, exclude_none=True)

    def _log(self, session_id: str, kind: EventType, ref: str, text: str | None = None) -> None:
        self._events.append(self._sessions.get(session_id).root_id, kind, ref, text)
