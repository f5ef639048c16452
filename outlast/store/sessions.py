"""Sessions and the trees that they form."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError
from sqlalchemy import ColumnElement, Connection, bindparam, func, insert, select, update
from sqlalchemy.exc import OperationalError

from outlast.errors import UsageError
from outlast.ids import now_ms
from outlast.store.errors import BrokenRecord
from outlast.store.events import Events
from outlast.store.records import Session
from outlast.store.schema import sessions
from outlast.store.unknown_fields import keeping_unknown
from outlast.transcript import ModelRef
from outlast.workspace import Workspace

WAKE_GRACE_MS = 3000
"""How long a wake may stay unanswered before the reconciler sends it again."""

_GET = select(sessions.c.data).where(sessions.c.id == bindparam("session"))
_UPDATE = update(sessions).where(sessions.c.id == bindparam("session"))

_MOST_REMEMBERED = 256
# By their JSON. A step reads back what it has just written several times, and need not parse that.
_written: dict[str, Session] = {}


class NoSuchSession(UsageError):
    pass


class Sessions:
    """A transaction reads each session once, and writes each changed one when it ends."""

    def __init__(self, connection: Connection, events: Events) -> None:
        self._connection = connection
        self._events = events
        self._known: dict[str, Session] = {}
        self._stored: dict[str, str] = {}
        self._changed: set[str] = set()
        self.woken: set[str] = set()
        """Those whose workflows must be signalled once the transaction has committed."""

    def find(self, session_id: str) -> Session | None:
        data = None if session_id in self._known else self._connection.scalar(_GET, {"session": session_id})
        if data is not None:
            self._known[session_id] = _written.get(data) or _parse(session_id, data)
            self._stored[session_id] = data
        return self._known.get(session_id)

    def get(self, session_id: str) -> Session:
        if session := self.find(session_id):
            return session
        raise NoSuchSession(f"There is no session {session_id}.")

    def lookup(self, prefix: str) -> Session:
        """The one session whose id starts so. `ses_` may be left out."""
        start = prefix if prefix.startswith("ses_") else f"ses_{prefix}"
        query = select(sessions.c.id, sessions.c.root_id).where(sessions.c.id.startswith(start, autoescape=True))
        rows = self._connection.execute(query).all() if prefix else []
        found = [self._shown(*row) for row in [row for row in rows if row.id == start] or rows]
        if not found:
            raise NoSuchSession(f"No session id starts with {prefix!r}. `outlast sessions` lists them.")
        if len(found) > 1:
            some = ", ".join(session.id for session in found[:3])
            raise UsageError(f"{len(found)} session ids start with {prefix!r}, such as {some}. Give more of it.")
        return found[0]

    def all(self) -> list[Session]:
        return self._select()

    def listing(self) -> list[Session]:
        """For showing: one that cannot be read has a stand-in. What decides on removal must use `all`."""
        with suppress(BrokenRecord, OperationalError):  # The second is SQLite's, for text that is not UTF-8.
            return self.all()
        found = [self._shown(*row) for row in self._connection.execute(select(sessions.c.id, sessions.c.root_id)).all()]
        return sorted(found, key=lambda session: (session.created, session.id))

    def active_ids(self, host: str) -> set[str]:
        return set(self._connection.scalars(select(sessions.c.id).where(sessions.c.active, sessions.c.host == host)))

    def root_ids(self, host: str) -> set[str]:
        query = select(sessions.c.id).where(sessions.c.id == sessions.c.root_id, sessions.c.host == host)
        return set(self._connection.scalars(query).all())

    def jobs_on(self, host: str) -> list[Session]:
        return self._select(sessions.c.active, sessions.c.id == sessions.c.root_id, sessions.c.host == host)

    def jobs_by_host(self) -> dict[str, int]:
        roots = (sessions.c.active, sessions.c.id == sessions.c.root_id)
        query = select(sessions.c.host, func.count().label("jobs")).where(*roots).group_by(sessions.c.host)
        return {row.host: row.jobs for row in self._connection.execute(query)}

    def active_count(self) -> int:
        return self._connection.scalar(select(func.count()).where(sessions.c.active)) or 0

    def lineage(self, session_id: str) -> list[Session]:
        """The session, its parent, and so on up to the root."""
        line = [self.get(session_id)]
        while parent_id := line[-1].parent_id:
            line.append(self.get(parent_id))
        return line

    def subtree(self, session_id: str) -> list[Session]:
        """The session and its descendants, parents first."""
        return descend(self._select(sessions.c.root_id == self.get(session_id).root_id), session_id)

    def add(self, session: Session) -> Session:
        row = {"id": session.id, "root_id": session.root_id, "active": session.active, "host": session.host}
        self._connection.execute(insert(sessions), {**row, "data": session.model_dump_json()})
        self._known[session.id] = session
        self._events.append(session.root_id, "created", session.id)
        return self.change(session.id)

    def change(self, session_id: str, **fields: object) -> Session:
        session = self.get(session_id)
        assert fields.keys() <= Session.model_fields.keys(), fields
        stamps = {"updated": now_ms(), "revision": _after(session.revision)}
        self._known[session_id] = session.model_copy(update=fields | stamps)
        self._changed.add(session_id)
        return self._known[session_id]

    def announce(self, session_id: str) -> None:
        """Tell the clients that follow the event log."""
        self._events.append(self.get(session_id).root_id, "session", session_id)

    def wake(self, session_id: str) -> None:
        """Have the session's workflow look at the store, starting it if need be."""
        self.expect_workflow(session_id)
        self.woken.add(session_id)

    def nudge(self, session_id: str) -> None:
        """Wake the session, and have it ask again for whatever it was waiting for."""
        self.change(session_id, nudges=_after(self.get(session_id).nudges))
        self.wake(session_id)

    def expect_workflow(self, session_id: str) -> None:
        """The reconciler wakes the session unless its workflow is soon heard from."""
        self._connection.execute(_UPDATE, {"session": session_id, "wake_at": now_ms() + WAKE_GRACE_MS})

    def heard_from_workflow(self, session_id: str) -> None:
        self._connection.execute(_UPDATE, {"session": session_id, "wake_at": None})
        self.woken.discard(session_id)

    def wake_is_owed(self, session_id: str) -> bool:
        return self._connection.scalar(select(sessions.c.wake_at).where(sessions.c.id == session_id)) is not None

    def overdue_ids(self, *, with_grace: bool = True) -> list[str]:
        due = now_ms() + (0 if with_grace else WAKE_GRACE_MS)
        return list(self._connection.scalars(select(sessions.c.id).where(sessions.c.wake_at <= due)))

    def flush(self) -> None:
        for session in map(self._known.__getitem__, sorted(self._changed)):
            data = keeping_unknown(self._stored.get(session.id), session)
            row = {"session": session.id, "active": session.active, "host": session.host, "data": data}
            self._connection.execute(_UPDATE, row)
            if len(_written) >= _MOST_REMEMBERED:
                _written.clear()
            _written[data] = session

    def _shown(self, session_id: str, root_id: str) -> Session:
        try:
            return self.get(session_id)
        except (BrokenRecord, OperationalError):
            return stand_in(session_id, root_id)

    def _select(self, *conditions: ColumnElement[bool]) -> list[Session]:
        rows = self._connection.execute(select(sessions.c.id, sessions.c.data).where(*conditions)).all()
        self._stored |= {row.id: row.data for row in rows}
        found = [self._known.setdefault(row.id, _parse(row.id, row.data)) for row in rows]
        return sorted(found, key=lambda session: (session.created, session.id))


def _after(count: int) -> int:
    """By the clock, so that even in a store that was set back it is above all that a workflow has seen."""
    return max(count + 1, now_ms())


def _parse(session_id: str, data: str) -> Session:
    try:
        return Session.model_validate_json(data)
    except ValidationError:
        raise BrokenRecord(f"the record of {session_id} cannot be read") from None


def stand_in(session_id: str, root_id: str) -> Session:
    """For a session whose record cannot be read. Its folder is one that cannot exist."""
    nowhere = Path(os.devnull, "unknown")
    return Session(
        id=session_id,
        parent_id=None if session_id == root_id else root_id,
        root_id=root_id,
        title="(damaged record)",
        agent="",
        model=ModelRef(provider_id="", model_id=""),
        workspace=Workspace(root=nowhere, directory=nowhere, user_home=nowhere),
        created=0,
        state="failed",
        reason="Its record in the store is damaged. See `outlast doctor`.",
    )


def descend(tree: Sequence[Session], top_id: str) -> list[Session]:
    """Those of `tree` that are `top_id` or below it, parents first."""
    found = [session for session in tree if session.id == top_id]
    for parent in found:
        found.extend(session for session in tree if session.parent_id == parent.id)
    return found
