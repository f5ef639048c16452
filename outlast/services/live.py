"""A page of a transcript, and every change after it: what a screen or a server needs. It holds no state."""

from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from outlast.base.ids import new_session_id, now_ms
from outlast.base.text import clean, one_line
from outlast.contracts.settings import Rule
from outlast.contracts.transcript import (
    Message,
    MessageInfo,
    ModelRef,
    Part,
    ReasoningPart,
    TextPart,
    ToolPart,
    ToolRunning,
)
from outlast.jobs import control
from outlast.jobs.orders import Order
from outlast.services import diffing, finding, glancing, loading, steering
from outlast.services.caller import Caller
from outlast.services.following import is_finished
from outlast.services.views import SessionInfo
from outlast.store import Transaction
from outlast.store.events import Event
from outlast.store.requests import Request
from outlast.store.session import Session

UNTITLED = "New session"

_BATCH = 500


@dataclass(frozen=True)
class Page:
    position: int
    """Of the event log, at the moment that the page shows."""
    messages: list[Message]
    has_earlier: bool


@dataclass(frozen=True)
class SessionChanged:
    info: SessionInfo
    is_new: bool
    is_current: bool
    """False if a later event is about it too. Only the last may be acted on: the others run ahead of the parts."""


@dataclass(frozen=True)
class SessionDeleted:
    id: str


@dataclass(frozen=True)
class TextAdded:
    part: TextPart | ReasoningPart
    text: str


@dataclass(frozen=True)
class PartRemoved:
    session_id: str
    message_id: str
    part_id: str


@dataclass(frozen=True)
class Asked:
    request: Request
    call: ToolPart | None


News = SessionChanged | SessionDeleted | MessageInfo | Part | TextAdded | PartRemoved | Asked


@dataclass(frozen=True)
class Notice:
    position: int
    session_id: str
    directory: Path | None
    """Where its job was started."""
    change: News


class Live:
    def __init__(self, caller: Caller) -> None:
        self.home = caller.home
        self._caller = caller
        self._store = caller.store

    @property
    def caller(self) -> Caller:
        """For the services that only the web app asks."""
        return self._caller

    async def position(self) -> int:
        return await self._store.read_log(lambda tx: tx.events.position())

    async def page(self, session_id: str, limit: int | None, before: str = "") -> Page:
        def read(tx: Transaction) -> Page:
            found = tx.transcripts.page(session_id, limit and limit + 1, before)
            shown = found[-limit:] if limit else found
            whole = [Message(info=item.info, parts=tuple(_filled(tx, part) for part in item.parts)) for item in shown]
            return Page(tx.events.position(), whole, len(found) > len(shown))

        return await self._store.read_log(read)

    async def changed(self, session_id: str, position: int) -> Page | None:
        """The messages that are new or have changed since a page. None if so much has that a new page is quicker."""

        def read(tx: Transaction) -> Page | None:
            end = tx.events.position()
            events = tx.events.after(tx.sessions.get(session_id).root_id, position, _BATCH)
            if len(events) == _BATCH or end < position:
                return None
            ids = dict.fromkeys(_message_of(tx, *key) for key in dict.fromkeys((one.type, one.ref) for one in events))
            infos = (info for name in ids if name and (info := tx.transcripts.find_info(name)))
            found = [
                Message(info=info, parts=tuple(_filled(tx, part) for part in tx.transcripts.parts(info.id)))
                for info in infos
                if info.session_id == session_id
            ]
            return Page(end, found, has_earlier=True)

        return await self._store.read_log(read)

    async def message(self, session_id: str, message_id: str) -> Message | None:
        def read(tx: Transaction) -> Message | None:
            info = tx.transcripts.find_info(clean(message_id))
            return tx.transcripts.message(info.id) if info and info.session_id == session_id else None

        return await self._store.read(read)

    async def texts_of_call(self, call_id: str) -> list[tuple[str, str | None, str]]:
        return await diffing.texts_of_call(self._caller, call_id)

    async def requests(self) -> list[Asked]:
        return await self._store.read(lambda tx: [_asked(tx, request) for request in tx.requests.pending()])

    async def find(self, wanted: finding.Wanted | None, limit: int | None) -> finding.Found:
        """With nothing `wanted`, those that are under way are there whatever the limit."""
        if wanted is None:
            return await self._store.read(finding.latest, limit)
        return await self._store.read(finding.find, wanted, limit)

    async def prompts(self, directory: Path | str, first: str | None) -> list[str]:
        return await self._store.read(finding.prompts, str(directory), first)

    async def glance(self, session_id: str) -> glancing.Glance:
        return await self._store.read(glancing.glance, session_id)

    async def subtree(self, session_id: str) -> list[SessionInfo]:
        return list(map(SessionInfo.of, await self._store.read(lambda tx: tx.sessions.subtree(session_id))))

    async def tree(self, session_id: str) -> list[SessionInfo]:
        """The whole tree that it belongs to, parents first."""
        found = await self._store.read(lambda tx: tx.sessions.subtree(tx.sessions.get(session_id).root_id))
        return list(map(SessionInfo.of, found))

    async def notices(self, position: int) -> AsyncIterator[list[Notice]]:
        """For ever. Each reader goes at its own pace, and holds nothing while it is slow."""
        watcher = self._store.watcher()
        while True:
            notices, reached = await self._store.read_log(_notices, position)
            if notices:
                yield notices
            await watcher.wait(found_some=reached > position)
            position = reached

    async def create(
        self,
        directory: Path | str,
        environment: Mapping[str, str],
        title: str | None = None,
        denials: Sequence[Rule] = (),
    ) -> str:
        """A session with no prompt yet."""
        self._caller.refuse_agents()
        self._caller.refuse_guests()
        workspace, session_id = loading.workspace_at(directory, environment), new_session_id()
        session = Session(
            id=session_id,
            root_id=session_id,
            title=one_line(clean(title or UNTITLED), 80),
            agent="build",
            model=ModelRef(provider_id="", model_id=""),
            workspace=workspace,
            in_git=(workspace.root / ".git").exists(),
            created=now_ms(),
            denials=tuple(denials),
        )
        await self._store.write(session_id, lambda tx: control.create(tx, control.unconfigured(tx, session)))
        return session_id

    async def settle_trust(self, directory: Path | str, trust: loading.Trust) -> None:
        shell = loading.Shell.of(trust=trust)
        await shell.configuration(self._caller, shell.workspace_at(directory))

    def report_to(self, progress: Callable[[str], None]) -> None:
        self._caller.progress = progress

    async def switch_agent(self, session_id: str, name: str) -> None:
        """For a job that is under way. Its model stays."""
        await self._caller.take_control(session_id)
        await self._store.write(session_id, control.switch_agent, session_id, name)

    async def amend(self, session_id: str, order: Order) -> None:
        await steering.amend(self._caller, session_id, order)

    async def rename(self, session_id: str, title: str) -> None:
        def write(tx: Transaction) -> None:
            tx.sessions.set_identity(session_id, title=one_line(clean(title), 80))
            tx.sessions.announce(session_id)

        await self._store.write(session_id, write)


def _notices(tx: Transaction, position: int) -> tuple[list[Notice], int]:
    events = tx.events.everywhere_after(position, _BATCH)
    latest = tx.events.latest({event.ref for event in events}, position) if events else {}
    notices = []
    for event in events:
        for session_id, change in _changes(tx, event, latest.get(event.ref) == event.seq):
            session = tx.sessions.find(session_id)
            root = session and tx.sessions.get(session.root_id)
            directory = root.started_in.directory if root else None
            notices.append(Notice(event.seq, session_id, directory, change))
    return notices, events[-1].seq if events else position


def _changes(tx: Transaction, event: Event, is_last: bool) -> Iterator[tuple[str, News]]:
    """An event names a thing, and the change carries it as it is now. So what is finished goes out only once."""
    match event.type:
        case "created" | "session" if session := tx.sessions.find(event.ref):
            is_current = is_last and not session.is_blank
            yield session.id, SessionChanged(SessionInfo.of(session), event.type == "created", is_current)
        case "deleted":
            yield event.ref, SessionDeleted(event.ref)
        case "message":
            yield (info := tx.transcripts.info(event.ref)).session_id, info
        case "part" if (part := tx.transcripts.part(event.ref)) and (is_last or not is_finished(part)):
            yield part.session_id, _filled(tx, part) if isinstance(part, ToolPart) else part
        case "delta" if isinstance(part := tx.transcripts.part(event.ref), TextPart | ReasoningPart):
            yield part.session_id, TextAdded(part, event.text or "")
        case "delta" if part := tx.transcripts.part(event.ref):
            yield part.session_id, _filled(tx, part)
        case "removed":
            yield (removed := PartRemoved(*event.ref.split("/"))).session_id, removed
        case "request" if is_last:
            yield (request := tx.requests.get(event.ref)).session_id, _asked(tx, request)


def _message_of(tx: Transaction, kind: str, ref: str) -> str | None:
    if kind in ("part", "delta"):
        return part.message_id if (part := tx.transcripts.part(ref)) else None
    return ref if kind == "message" else ref.split("/")[1] if kind == "removed" else None


def _filled(tx: Transaction, part: Part) -> Part:
    """With what it has streamed so far."""
    if isinstance(part, ToolPart) and isinstance(part.state, ToolRunning):
        metadata = part.state.metadata | {"output": tx.events.streamed(part.id)}
        return part.model_copy(update={"state": part.state.model_copy(update={"metadata": metadata})})
    if isinstance(part, TextPart | ReasoningPart) and not is_finished(part):
        return part.model_copy(update={"text": tx.events.streamed(part.id)})
    return part


def _asked(tx: Transaction, request: Request) -> Asked:
    call = tx.transcripts.part(request.effect_key)
    return Asked(request, call if isinstance(call, ToolPart) else None)
