"""Turns the event log into updates: first the job so far, then each change."""

import time
from collections.abc import AsyncIterator, Iterator

from outlast.contracts.transcript import Part, ReasoningPart, TextPart, ToolPart
from outlast.services.views import Delta, PartUpdate, Retraction, SessionInfo, Update
from outlast.store import Store, Transaction
from outlast.store.events import Event
from outlast.store.store import StoreUnavailable

_BATCH = 500
_QUIET_SECONDS = 5


async def follow(store: Store, session_id: str) -> AsyncIterator[Update]:
    cursor, watcher = _Cursor(session_id), store.watcher()
    updates = await store.read(cursor.begin)
    quiet_since = time.monotonic()
    while True:
        if updates or time.monotonic() > quiet_since + _QUIET_SECONDS:
            quiet_since = time.monotonic()
            if not updates:
                await store.check_movable()
        for update in updates:
            yield update
        if cursor.ended:
            return
        await watcher.wait(found_some=bool(updates))
        try:
            updates = await store.read(cursor.advance)
        except StoreUnavailable:  # The job outlasts the database's restart, and so should its watcher.
            updates = []


def is_finished(part: Part) -> bool:
    if isinstance(part, TextPart | ReasoningPart):
        return part.time is None or part.time.end is not None
    return not (isinstance(part, ToolPart) and part.is_open)


class _Cursor:
    """An event names a thing, and the update carries that thing as it is now."""

    def __init__(self, session_id: str) -> None:
        self.ended = False
        self._session_id = session_id
        self._position = 0
        self._info: SessionInfo | None = None
        self._subagents: dict[str, SessionInfo] = {}
        self._unfinished: dict[str, Part] = {}
        self._finished: set[str] = set()

    def begin(self, tx: Transaction) -> list[Update]:
        session, *descendants = tx.sessions.subtree(self._session_id)
        self._position = tx.events.position(session.root_id)
        updates: list[Update] = []
        for message in tx.transcripts.of(session.id, after=session.notes.job_follows):
            for part in message.parts:
                updates += self._part(tx, part)
                if not is_finished(part) and (text := tx.events.streamed(part.id)):
                    updates.append(Delta(part.id, text))
        for descendant in descendants:
            updates += self._subagent(tx, descendant.id) if descendant.active else []
        return [*updates, *self._own_state(tx)]

    def advance(self, tx: Transaction) -> list[Update]:
        events = tx.events.after(tx.sessions.get(self._session_id).root_id, self._position, _BATCH)
        updates = [update for event in events for update in self._resolve(tx, event)]
        self._position = events[-1].seq if events else self._position
        # The session's own state comes last, after all that led up to it.
        return updates if len(events) == _BATCH else [*updates, *self._own_state(tx)]

    def _resolve(self, tx: Transaction, event: Event) -> Iterator[Update]:
        if event.type == "session" and event.ref != self._session_id:
            yield from self._subagent(tx, event.ref)
        elif event.type == "part" and event.ref not in self._finished and (part := tx.transcripts.part(event.ref)):
            yield from self._part(tx, part)
        elif event.type == "delta" and event.text:
            if event.ref not in self._unfinished and (part := tx.transcripts.part(event.ref)):
                yield from self._part(tx, part)
            if event.ref in self._unfinished:
                yield Delta(event.ref, event.text)
        elif event.type == "removed" and (gone := self._unfinished.pop(event.ref.rpartition("/")[2], None)):
            yield Retraction(gone.id)

    def _part(self, tx: Transaction, part: Part) -> Iterator[Update]:
        if not self._is_ours(tx, part.session_id) or self._unfinished.get(part.id) == part:
            return
        if part.session_id not in (self._session_id, *self._subagents):
            yield from self._subagent(tx, part.session_id)
        if is_finished(part):
            self._unfinished.pop(part.id, None)
            self._finished.add(part.id)
        else:
            self._unfinished[part.id] = part
        yield PartUpdate(part, tx.transcripts.info(part.message_id))

    def _subagent(self, tx: Transaction, session_id: str) -> Iterator[Update]:
        info = SessionInfo.of(tx.sessions.get(session_id))
        if self._is_ours(tx, session_id) and info != self._subagents.get(session_id):
            self._subagents[session_id] = info
            yield info

    def _own_state(self, tx: Transaction) -> Iterator[Update]:
        info = SessionInfo.of(tx.sessions.get(self._session_id))
        if info != self._info:
            self._info, self.ended = info, info.has_ended
            yield info

    def _is_ours(self, tx: Transaction, session_id: str) -> bool:
        return any(session.id == self._session_id for session in tx.sessions.lineage(session_id))
