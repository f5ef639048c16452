"""Sessions and the trees that they form."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from sqlalchemy import ColumnElement, Connection, bindparam, func, insert, select, update
from sqlalchemy.exc import OperationalError

from outlast.base.errors import UsageError
from outlast.base.ids import now_ms
from outlast.store import session_rows
from outlast.store.batches import among
from outlast.store.errors import BrokenRecord, is_not_text
from outlast.store.events import Events
from outlast.store.prepared import Prepared
from outlast.store.schema import sessions
from outlast.store.session import Session
from outlast.store.session_rows import PARTS, Row, stand_in

WAKE_GRACE_MS = 3000
"""How long a wake may stay unanswered before the reconciler sends it again."""

_NAMES = ("id", "updated", "revision", *PARTS)
_ROWS = select(*(sessions.c[name] for name in _NAMES))
_HINDERED = Prepared(_ROWS.where(sessions.c.root_id == bindparam("root"), sessions.c.hindered.is_(True)))
_ACTIVE_CHILDREN = Prepared(
    select(sessions.c.id).where(sessions.c.active.is_(True), sessions.c.parent_id == bindparam("parent"))
)
_GET = Prepared(_ROWS.where(sessions.c.id == bindparam("session")))
_UPDATE = Prepared(update(sessions).where(sessions.c.id == bindparam("session")))
_IS_ROOT = sessions.c.id == sessions.c.root_id


class NoSuchSession(UsageError):
    pass


class Sessions:
    """A transaction reads each session once, and writes the parts that it has changed when it ends."""

    def __init__(self, connection: Connection, events: Events) -> None:
        self._connection = connection
        self._events = events
        self._known: dict[str, Session] = {}
        self._stored: dict[str, Row] = {}
        self._changed: defaultdict[str, set[str]] = defaultdict(set)
        self.woken: set[str] = set()
        """Those whose workflows must be signalled once the transaction has committed."""

    def find(self, session_id: str) -> Session | None:
        if session_id not in self._known and (rows := _GET.rows(self._connection, session=session_id)):
            self._take(rows[0])
        return self._known.get(session_id)

    def get(self, session_id: str) -> Session:
        if session := self.find(session_id):
            return session
        raise NoSuchSession(f"There is no session {session_id}.")

    def lookup(self, prefix: str) -> Session:
        """The one session whose id starts so. `ses_` may be left out."""
        start = prefix if prefix.startswith("ses_") else f"ses_{prefix}"
        found = self._listed(sessions.c.id == start)
        if prefix and not found:
            found = self.starting_with(start)
        if not found:
            raise NoSuchSession(f"No session id starts with {prefix!r}. `outlast sessions` lists them.")
        if len(found) > 1:
            some = ", ".join(session.id for session in found[:3])
            raise UsageError(f"{len(found)} session ids start with {prefix!r}, such as {some}. Give more of it.")
        return found[0]

    def all(self) -> list[Session]:
        return self._select()

    def listing(self, latest: int | None = None, directory: str | None = None) -> list[Session]:
        """For showing: one that cannot be read has a stand-in. What decides on removal must use `all`.

        With `latest`, the trees of so many of the newest roots, and all those that have a job under way.
        """
        here = [] if directory is None else [sessions.c.directory == directory]
        roots = select(sessions.c.id).where(_IS_ROOT, *here)
        if latest is None:
            return self._listed(*([sessions.c.root_id.in_(roots)] if here else []))
        newest = roots.order_by(sessions.c.created.desc(), sessions.c.id.desc()).limit(latest).subquery()
        under_way = roots.where(sessions.c.id.in_(select(sessions.c.root_id).where(sessions.c.active.is_(True))))
        return self._listed(sessions.c.root_id.in_(select(newest).union(under_way)))

    def in_trees(self, states: Collection[str]) -> list[Session]:
        """For showing, as `listing` is: the trees whose roots are in one of these states, or with none, all."""
        roots = select(sessions.c.id).where(_IS_ROOT, sessions.c.state.in_(states))
        return self._listed(*([sessions.c.root_id.in_(roots)] if states else []))

    def starting_with(self, start: str) -> list[Session]:
        return self._listed(sessions.c.id.startswith(start, autoescape=True))

    def shown(self, ids: Sequence[str]) -> list[Session]:
        """In this order. As in `listing`, one that cannot be read has a stand-in."""
        found = {session.id: session for session in self._listed(sessions.c.id.in_(ids))}
        return [found[session_id] for session_id in ids if session_id in found]

    def root_count(self) -> int:
        return self._connection.scalar(select(func.count()).where(sessions.c.parent_id.is_(None))) or 0

    def active_revisions(self, host: str) -> dict[str, int]:
        query = select(sessions.c.id, sessions.c.revision).where(sessions.c.active, sessions.c.host == host)
        return dict(self._connection.execute(query).all())

    def root_ids(self, host: str) -> set[str]:
        query = select(sessions.c.id).where(_IS_ROOT, sessions.c.host == host)
        return set(self._connection.scalars(query).all())

    def jobs_on(self, host: str) -> list[Session]:
        return self._select(sessions.c.active, _IS_ROOT, sessions.c.host == host)

    def jobs_by_host(self) -> dict[str, int]:
        roots = (sessions.c.active, _IS_ROOT)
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

    def is_within(self, session_id: str, top_id: str) -> bool:
        return any(member.id == top_id for member in self.lineage(session_id))

    def subtree(self, session_id: str, *, active: bool = False) -> list[Session]:
        """The session and its descendants, parents first. `active`: of the descendants, only those at work."""
        found, level, only = [], [self.get(session_id)], [sessions.c.active] if active else []
        while level:
            found += level
            batches = among(sessions.c.parent_id, (member.id for member in level))
            level = _oldest_first([child for parents in batches for child in self._select(parents, *only)])
        return found

    def active_children(self, session_id: str) -> set[str]:
        self.flush()
        return set(_ACTIVE_CHILDREN.column(self._connection, parent=session_id))

    def hindered(self, root_id: str) -> list[Session]:
        """Those of this tree that have a hold of their own, sleep, or wait for a provider."""
        self.flush()
        return _oldest_first([self._take(row) for row in _HINDERED.rows(self._connection, root=root_id)])

    def add(self, session: Session) -> Session:
        row = session_rows.columns(session := _stamped(session))
        self._connection.execute(insert(sessions), row)
        self._known[session.id], self._stored[session.id] = session, row
        self._events.append(session.root_id, "created", session.id)
        return session

    def set_identity(self, session_id: str, **fields: object) -> Session:
        return self._set("identity", session_id, fields)

    def set_terms(self, session_id: str, **fields: object) -> Session:
        return self._set("terms", session_id, fields)

    def set_standing(self, session_id: str, **fields: object) -> Session:
        return self._set("standing", session_id, fields)

    def set_notes(self, session_id: str, **fields: object) -> Session:
        return self._set("notes", session_id, fields)

    def set_accounts(self, session_id: str, **fields: object) -> Session:
        return self._set("accounts", session_id, fields)

    def announce(self, session_id: str) -> None:
        """Tell the clients that follow the event log."""
        self._events.append(self.get(session_id).root_id, "session", session_id)

    def wake(self, session_id: str) -> None:
        """Have the session's workflow look at the store, starting it if need be."""
        self.expect_workflow(session_id)
        self.woken.add(session_id)

    def nudge(self, session_id: str, *, stir: bool = False) -> None:
        """Wake the session, and have its loop ask again for what it was waiting for. `stir`: its parked calls too."""
        standing = self.get(session_id).standing
        stirs = _after(standing.stirs) if stir else standing.stirs
        self.set_standing(session_id, nudges=_after(standing.nudges), stirs=stirs)
        self.wake(session_id)

    def expect_workflow(self, session_id: str) -> None:
        """The reconciler wakes the session unless its workflow is soon heard from."""
        _UPDATE.run(self._connection, session=session_id, wake_at=now_ms() + WAKE_GRACE_MS)

    def heard_from_workflow(self, session_id: str) -> None:
        _UPDATE.run(self._connection, session=session_id, wake_at=None)
        self.woken.discard(session_id)

    def wake_is_owed(self, session_id: str) -> bool:
        return self._connection.scalar(select(sessions.c.wake_at).where(sessions.c.id == session_id)) is not None

    def overdue_ids(self, *, with_grace: bool = True) -> list[str]:
        due = now_ms() + (0 if with_grace else WAKE_GRACE_MS)
        return list(self._connection.scalars(select(sessions.c.id).where(sessions.c.wake_at <= due)))

    def flush(self) -> None:
        for session_id, parts in sorted(self._changed.items()):
            row = session_rows.columns(self._known[session_id], parts, self._stored[session_id])
            _UPDATE.run(self._connection, session=session_id, **row)
            self._stored[session_id] = {**self._stored[session_id], **row}
        self._changed.clear()

    def _set(self, part: str, session_id: str, fields: dict[str, object]) -> Session:
        assert fields.keys() <= PARTS[part].model_fields.keys(), fields
        session = self.get(session_id)
        before = session if part == "identity" else getattr(session, part)
        if any(getattr(before, name) != value for name, value in fields.items()):
            changes = fields if part == "identity" else {part: before.model_copy(update=fields)}
            self._known[session_id] = _stamped(session, **changes)
            self._changed[session_id].add(part)
        return self._known[session_id]

    def _take(self, values: Sequence[Any]) -> Session:
        row = dict(zip(_NAMES, values, strict=True))
        if row["id"] not in self._known:
            self._known[row["id"]], self._stored[row["id"]] = session_rows.read(row), row
        return self._known[row["id"]]

    def _select(self, *conditions: ColumnElement[bool]) -> list[Session]:
        self.flush()
        return _oldest_first([self._take(row) for row in self._connection.execute(_ROWS.where(*conditions))])

    def _listed(self, *conditions: ColumnElement[bool]) -> list[Session]:
        with _unless_broken():
            return self._select(*conditions)
        rows = self._connection.execute(select(sessions.c.id, sessions.c.root_id).where(*conditions)).all()
        return _oldest_first([self._shown(*row) for row in rows])

    def _shown(self, session_id: str, root_id: str) -> Session:
        with _unless_broken():
            return self.get(session_id)
        return stand_in(session_id, root_id)


@contextmanager
def _unless_broken() -> Iterator[None]:
    try:
        with suppress(BrokenRecord):
            yield
    except OperationalError as error:
        if not is_not_text(error.orig):
            raise


def _oldest_first(found: list[Session]) -> list[Session]:
    return sorted(found, key=lambda session: (session.created, session.id))


def _stamped(session: Session, **changes: object) -> Session:
    return session.model_copy(update=changes | {"updated": now_ms(), "revision": _after(session.revision)})


def _after(count: int) -> int:
    """By the clock, so that even in a store that was set back it is above all that a workflow has seen."""
    return max(count + 1, now_ms())
