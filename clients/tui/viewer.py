"""One session at a time, live. All that it shows is in the store, so quitting loses nothing."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

from rich.text import Text
from textual import work
from textual.app import App, ComposeResult
from textual.containers import Horizontal

from outlast.clients.sdk import Outlast, OutlastError, SessionInfo
from outlast.clients.tui import panels
from outlast.clients.tui.cards import FinishedPlan, card_for
from outlast.clients.tui.commands import COMMANDS
from outlast.clients.tui.composer import Composer
from outlast.clients.tui.desk import Desk
from outlast.clients.tui.place import Place
from outlast.clients.tui.seat import Seat
from outlast.clients.tui.sending import Sender
from outlast.clients.tui.shown import Shown
from outlast.clients.tui.suggestions import Menu, Suggester
from outlast.clients.tui.transcript import Transcript
from outlast.services.project import Project
from outlast.store.store import StoreUnavailable

_FIRST_PAGE = 30
_WELCOME = """Say what to do. The job goes on if you leave.

@ names a file, ! runs a command, and shift+tab changes the agent.
/check, /budget and /worktree set the terms of a job that you walk away from.
/sessions finds earlier ones, and /help lists the rest."""
_GO_AHEAD = "Go ahead with the plan."
_ON_THE_TERMS_LINE = ("The job keeps its check", "The job keeps its limits")
_WIDE = 100


class Viewer(App[None]):
    """Which session is on the screen, and keeping up with it. `OutlastApp` adds the keys."""

    CSS_PATH = "outlast.tcss"

    def __init__(
        self, outlast: Outlast, directory: Path, environment: Mapping[str, str] | None = None, first: str | None = None
    ) -> None:
        super().__init__()
        self.outlast, self._directory, self._environment, self._first = outlast, directory, environment, first
        self.sender = Sender(outlast, directory, environment)
        self.seat, self.place, self._shown = Seat(), Place(), Shown()
        self.messages_shown = _FIRST_PAGE
        self._seats: dict[str | None, Seat] = {None: self.seat}
        self._opening, self._reading = asyncio.Lock(), asyncio.Lock()
        self._suggester, self._menu, self._transcript = Suggester(), Menu(compact=True), Transcript()
        self._composer = Composer(self._suggester, self._menu)
        self._desk = Desk(self._composer)
        self._lines = {name: panels.Panel(id=name) for name in ("top", "side", "status", "terms", "bottom")}

    def compose(self) -> ComposeResult:
        yield self._lines["top"]
        yield Horizontal(self._transcript, self._lines["side"], id="middle")
        yield from (self._lines["status"], self._desk, self._menu, self._composer)
        yield from (self._lines["terms"], self._lines["bottom"])

    async def on_mount(self) -> None:
        self.outlast.live.report_to(self._progress)
        self._offer(self.place)
        self._composer.focus()
        self.set_interval(0.2, self._draw_status)
        self.set_interval(2, self._look_again)
        await self.open(self._first)

    def on_unmount(self) -> None:
        self.outlast.live.report_to(lambda _: None)

    def on_resize(self) -> None:
        self.call_after_refresh(self._draw)

    @property
    def session(self) -> SessionInfo | None:
        return self._shown.session

    async def project(self) -> Project:
        return await self.outlast.project(self._folder, self._environment)

    def note(self, text: str, *, is_error: bool = False) -> None:
        """In the transcript, where it stays for as long as it takes to read."""
        self._transcript.note(text, is_error=is_error)

    async def open(self, session_id: str | None, messages: int = _FIRST_PAGE) -> None:
        async with self._opening:
            await self._open(session_id, messages)

    async def _step(self, by: int) -> None:
        """To the next session of the tree, or the one before."""
        async with self._opening:  # So that two quick presses make two steps.
            if self.session and len(ids := list(self._shown.tree)) > 1:
                await self._open(ids[(ids.index(self.session.id) + by) % len(ids)], _FIRST_PAGE)

    # Acting.

    @work
    async def _act(self, deed: Callable[[], Awaitable[object]], give_back: str = "") -> None:
        """`give_back` returns to its input box if the deed fails, unless something new has been typed there."""
        seat = self.seat
        try:
            await deed()
        except (OutlastError, OSError) as error:
            self.note(str(error), is_error=True)
            if seat is not self.seat:
                seat.draft = seat.draft or give_back
            elif give_back and not self._composer.text:
                self._composer.fill(give_back)
        await self._read()

    async def _send(self, seat: Seat, text: str, *, command: str | None = None, key: str | None = None) -> None:
        model = seat.model
        await self.sender.prompt(seat, text, command=command, key=key)
        if seat is self._seats[None]:
            self._seats |= {seat.session_id: seat, None: Seat(model=model)}
            if seat is self.seat:
                await self.open(seat.session_id)

    async def _go_ahead(self, seat: Seat, key: str) -> None:
        seat.agent = self.place.builder(self._agent)
        await self._send(seat, _GO_AHEAD, key=key)

    def _progress(self, text: str) -> None:
        if not text.startswith(_ON_THE_TERMS_LINE):
            self.call_later(self.note, text)  # It may come from another thread.

    # Keeping up with the store.

    async def _open(self, session_id: str | None, messages: int) -> None:
        live, folder, draft = self.outlast.live, self._folder, self._composer.text
        page = await live.page(session_id, messages) if session_id else None
        position = page.position if page else await live.position()
        shown = await Shown.of(self.outlast, session_id)

        self.workers.cancel_group(self, "follow")
        seat = self._seats.setdefault(session_id, Seat(session_id))
        has_just_begun = seat is self.seat and self.session is None and page is not None
        if seat is not self.seat:
            self.seat.draft, self.seat = self._composer.text if draft else "", seat
            if draft or not self._composer.text:  # Else it was begun after the move was asked for, and belongs here.
                self._composer.fill(seat.draft)
        self._shown, self.messages_shown = shown, messages
        self._draw()
        hint = _WELCOME if page is None else "/earlier shows more." if page.has_earlier else ""
        self._transcript.is_of_a_script = bool(self.session and self.session.progress)
        await self._transcript.replace(page.messages if page else [], hint, keep_notes=has_just_begun)
        self._follow(shown, position)
        if shown.needs_the_stack:
            self._act(self.outlast.up)
        self._learn_the_place(is_new=not self.place.default_model or folder != self._folder)
        await self._read()

    @work(group="place", exclusive=True)
    async def _learn_the_place(self, *, is_new: bool) -> None:
        session, project = self.session, None
        try:
            if is_new:
                self._offer(Place.of(project := await self.project()))
            own = session.id if session and not (session.parent_id or session.progress) else None
            self._composer.know(await self.outlast.live.prompts(self._folder, own))
            if project:
                await asyncio.to_thread(self.place.find_models, project)
        except (OutlastError, OSError) as error:
            if session is None:  # An old session can be read though its folder is gone.
                self.note(str(error), is_error=True)
        self._offer(self.place)

    def _offer(self, place: Place) -> None:
        own = {name: command.about for name, command in COMMANDS.items()}
        self.place, self._suggester.commands = place, own | place.commands | own
        self._suggester.arguments = {"agent": place.leads, "model": place.models}
        self._draw()

    @work(group="follow")
    async def _follow(self, shown: Shown, position: int) -> None:
        while True:
            try:
                async for notices in self.outlast.live.notices(position):
                    position = notices[-1].position
                    self._transcript.take_in([one.change for one in notices if one.session_id == shown.session_id])
                    if shown.take_in(notices) and not shown.is_deleted:
                        await self._read()
                    if shown.is_deleted:
                        self._act(partial(self.open, None))
                        return self.notify("That session has been deleted.")
            except StoreUnavailable:  # The job outlasts the database's restart, and so should its watcher.
                await asyncio.sleep(1)
            except OutlastError as error:
                return self.note(f"This no longer follows the job. {error}", is_error=True)

    def _look_again(self) -> None:
        """No event tells of time that is used, of the stack's end, or of a steer that another client has queued."""
        if self.session and not self.session.has_ended and not self._reading.locked():
            self.run_worker(self._read())

    async def _read(self) -> None:
        async with self._reading:
            shown, known = self._shown, {request.id for request in self._shown.pending}
            with suppress(OutlastError):  # It has been deleted, or the store is away: `_follow` deals with both.
                await shown.read(self.outlast)
            if not self.app_focus and any(request.id not in known for request in shown.pending):
                self.bell()
        self._draw()

    # Drawing.

    @property
    def _folder(self) -> Path:
        """The person's own, whose configuration counts."""
        glance = self._shown.glance
        return Path(glance.folder) if glance and self.session and not self.session.repo else self._directory

    @property
    def _workplace(self) -> Path:
        return Path(self.session.directory) if self.session and not self.session.repo else self._directory

    @property
    def _agent(self) -> str:
        return self.seat.agent or (self.session.agent if self.session else self.place.default_agent)

    def _draw(self) -> None:
        if not (self.is_running and self._desk.is_attached):
            return
        shown, lines, width = self._shown, self._lines, self.size.width
        model = self.seat.model or (str(self.session.model).strip("/") if self.session else self.place.default_model)
        lines["top"].put(panels.top(shown, str(self._directory), width - 2))
        lines["side"].put(panels.side(shown) if width >= _WIDE else Text())
        lines["terms"].put(panels.terms(shown, self.seat))
        lines["bottom"].put(
            panels.bottom(shown, self._agent, model, width - 3, plans=self._agent in self.place.planners)
        )
        self._draw_status()
        self._draw_card()
        self._desk.label_the_composer(panels.invitation(self.session))

    def _draw_status(self) -> None:
        is_starting = self.sender.turn.locked() and (self.session is None or self.session.has_ended)
        self._lines["status"].put(Text("Starting…", "dim") if is_starting else panels.status(self._shown))

    def _draw_card(self) -> None:
        session, desk = self.session, self._desk
        if waiting := [request for request in self._shown.requests if request.id not in desk.decided]:
            # The one that is being read stays, though another may have come before it.
            request = next((item for item in waiting if desk.card and item.id == desk.card.subject), waiting[0])
            asker = self._shown.tree.get(request.session_id)
            name = panels.name_of(asker) if asker and asker.parent_id else ""
            return desk.present(request.id, partial(card_for, self.outlast, request, name))
        if session and session.state == "done" and session.steps and not (session.parent_id or session.progress):
            plan = f"plan:{session.id}:{session.steps}"
            if session.agent in self.place.planners and self.place.builder("") and plan not in desk.decided:
                return desk.present(plan, partial(FinishedPlan, plan, partial(self._go_ahead, self.seat, plan)))
        return desk.present(None)
