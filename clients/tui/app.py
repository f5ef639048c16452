"""The terminal UI: what each key does, and where a line goes that is sent with Enter."""

import asyncio
import re
import time
from functools import partial
from pathlib import Path
from typing import ClassVar

from textual import events, work
from textual.await_complete import AwaitComplete
from textual.binding import Binding, BindingType
from textual.worker import Worker

from outlast.clients.cli.output.terminal import printable
from outlast.clients.sdk import Job, OutlastError, UsageError
from outlast.clients.tui import panels, shell
from outlast.clients.tui.commands import ALIASES, COMMANDS
from outlast.clients.tui.composer import Composer
from outlast.clients.tui.desk import Desk
from outlast.clients.tui.dialogs import Sheet, page_of
from outlast.clients.tui.place import Place
from outlast.clients.tui.seat import Seat
from outlast.clients.tui.suggestions import Menu
from outlast.clients.tui.transcript import Opened
from outlast.clients.tui.viewer import Viewer
from outlast.contracts.reasons import Why
from outlast.services.loading import environment_or_ours

_SLASH = re.compile(r"/([\w:-][\w:/-]*)(?:\s+(.*))?", re.DOTALL)
_AGAIN_SECONDS = 3
_SETTLED_SECONDS = 0.7


class OutlastApp(Viewer):
    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+left", "step(-1)", priority=True),
        Binding("ctrl+right", "step(1)", priority=True),
        Binding("ctrl+s", "sessions", priority=True),
        Binding("pageup", "page(-1)", priority=True),
        Binding("pagedown", "page(1)", priority=True),
        Binding("shift+tab", "next_agent", priority=True),
        Binding("ctrl+o", "expand", priority=True),
        Binding("ctrl+c", "back_out", priority=True),
        Binding("ctrl+d", "leave", priority=True),
        Binding("escape", "interrupt"),
    ]

    _own_command: Worker[None] | None = None
    _warned = ("", 0.0)
    _dialog_closed = 0.0

    # What the slash commands use.

    async def job(self) -> Job:
        if self.seat.session_id is None:
            raise UsageError("There is no session yet.")
        return await self.outlast.job(self.seat.session_id)

    def choose_agent(self, name: str) -> None:
        if self.session and (self.session.parent_id or self.session.progress):
            raise UsageError("A playbook, its jobs and a subagent keep their agents.")
        self.seat.agent = name
        self._draw()
        self._switch_agent(self.seat)

    async def leave(self) -> None:
        """What was sent a moment ago is stored first, unless the person insists."""
        if not (self.sender.turn.locked() and self._is_repeated("Still sending. Press ctrl+q again to quit now.")):
            async with self.sender.turn:
                pass
        self.exit()

    # Keys and messages.

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Where one of ours does not apply, the key goes to the dialog or the input box."""
        if len(self.screen_stack) > 1:
            return action not in ("step", "sessions", "page", "next_agent", "expand", "back_out", "leave")
        if action == "back_out":
            return not (self._composer.selected_text or self.screen.get_selected_text())
        return not (action in ("step", "leave") and self._composer.text)

    async def on_composer_submitted(self, event: Composer.Submitted) -> None:
        text, seat = self._composer.unfolded(event.text).strip(), self.seat
        self._transcript.anchor()
        slash = _SLASH.fullmatch(text) if event.text.startswith("/") else None
        name, arguments = (slash[1], slash[2] or "") if slash else ("", "")
        name = name if name in self._suggester.commands else ALIASES.get(name, name)
        if event.text.startswith("!"):
            self._run_own_command(text, event.text)
        elif name == "new" and not arguments:  # Here and now, so that the next prompt finds the new seat.
            await asyncio.sleep(0)  # The workers of earlier lines begin, and take their seat and their turn.
            try:
                async with self.sender.turn:
                    pass
                await self.open(None)
            except OutlastError as error:
                self.note(str(error), is_error=True)
        elif name in COMMANDS:
            self._act(partial(self._carry_out, name, arguments), give_back=event.text * bool(arguments))
        elif name and (name in self._suggester.commands or not Path(f"/{name}"[:200]).exists()):
            self._act(partial(self._send, seat, arguments, command=name), give_back=event.text)
        elif not self._desk.takes(text, event.began):
            self._act(partial(self._send, seat, text), give_back=event.text)

    def on_composer_left(self) -> None:
        self._act(self.leave)

    def on_composer_pressed(self, event: Composer.Pressed) -> None:
        self._desk.note_key(is_printable=event.is_printable)

    def on_text_area_changed(self) -> None:
        self._desk.label_the_composer()

    def on_composer_wants_files(self) -> None:
        async def list_files() -> None:
            if await self._suggester.list_files(self._workplace):
                self._composer.show_offers()

        self.run_worker(list_files())

    def on_option_list_option_selected(self, event: Menu.OptionSelected) -> None:
        if event.option_list is self._menu:
            self._composer.accept()

    def on_desk_decided(self, event: Desk.Decided) -> None:
        async def decide() -> None:
            try:
                await event.deed()
            except OutlastError:
                self._desk.decided.discard(event.subject)
                raise

        self._act(decide)

    def on_opened(self, event: Opened) -> None:
        self.push_screen(Sheet(page_of(event.lines)))

    def on_key(self, event: events.Key) -> None:
        """Typing goes on in the input box, though a button had the focus."""
        if event.is_printable and len(self.screen_stack) == 1 and not self._composer.has_focus:
            self._composer.focus().post_message(events.Key(event.key, event.character))

    def pop_screen(self) -> AwaitComplete:
        self._dialog_closed = time.monotonic()
        return super().pop_screen()

    def action_interrupt(self) -> None:
        seat, session = self.seat, self.session
        if not self._composer.has_focus:
            self._composer.focus()
        elif command := self._unfinished_command:
            command.cancel()
        elif time.monotonic() < self._dialog_closed + _SETTLED_SECONDS:
            return  # One Esc too many.
        elif session and session.state in ("running", "waiting"):
            is_much = session.progress or session.parent_id or session.reason_code == Why.SLEEPING
            what = "the playbook and all its jobs" if session.progress else panels.name_of(session)
            if not is_much or self._is_repeated(f"Press esc again to abort {what}."):
                self._act(partial(self.sender.interrupt, seat))
        elif self.sender.turn.locked():
            self._act(partial(self.sender.interrupt, seat))

    def action_back_out(self) -> None:
        if self._composer.text:
            self._composer.take()
        elif command := self._unfinished_command:
            command.cancel()
        else:
            self.action_leave()

    def action_leave(self) -> None:
        stays = " The job goes on: esc interrupts it." if self.session and self.session.state == "running" else ""
        if self._is_repeated(f"Press it again to quit.{stays}"):
            self._act(self.leave)

    async def action_quit(self) -> None:
        self._composer.leave()

    def action_next_agent(self) -> None:
        async def choose() -> None:
            if not self.place.leads:
                async with self.sender.turn:
                    self._offer(Place.of(await self.project()))
            self.choose_agent(self.place.after(self._agent))

        self._act(choose)

    def action_step(self, by: int) -> None:
        self._act(partial(self._step, by))

    def action_page(self, by: int) -> None:
        (self._transcript.scroll_page_down if by > 0 else self._transcript.scroll_page_up)(animate=False)

    def action_sessions(self) -> None:
        self._act(partial(self._carry_out, "sessions", ""))

    def action_expand(self) -> None:
        card = self._desk.card
        if card and card.has_class("-long"):
            self.push_screen(Sheet(card.body()))
        elif lines := self._transcript.last_output():
            self.push_screen(Sheet(page_of(lines)))

    def _is_repeated(self, warning: str) -> bool:
        (last, when), now = self._warned, time.monotonic()
        self.clear_notifications()
        if last == warning and now < when + _AGAIN_SECONDS:
            self._warned = "", 0.0
            return True
        self._warned = warning, now
        self.notify(printable(warning), timeout=_AGAIN_SECONDS, markup=False)
        return False

    # Acting.

    async def _carry_out(self, name: str, arguments: str) -> None:
        if arguments and not COMMANDS[name].takes:
            raise UsageError(f"/{name} takes no argument.")
        await COMMANDS[name].run(self, arguments)

    @work(group="agent", exclusive=True)
    async def _switch_agent(self, seat: Seat) -> None:
        """An agent that is only passed on the way to another must not get the job, and with it a waiting call."""
        await asyncio.sleep(_SETTLED_SECONDS)
        self._act(partial(self.sender.switch_agent, seat))

    @property
    def _unfinished_command(self) -> Worker[None] | None:
        return self._own_command if self._own_command and not self._own_command.is_finished else None

    def _run_own_command(self, line: str, typed: str) -> None:
        seat, ran = self.seat, shell.Ran(line.lstrip("!").strip())

        async def run() -> None:
            if self.session and self.session.repo:
                raise UsageError("This job's files are a worker's, so no command can be run on them here.")
            if not ran.command:
                raise UsageError("Give the command, as in: !git status")
            project = None if line.startswith("!!") else await self.project()
            show = self._transcript.show_command(ran)
            try:
                await shell.run(ran, self._workplace, environment_or_ours(self._environment), show)
            finally:
                seat.outputs += [project.masked(ran.for_the_agent())] if project else []
                self._draw()

        if self._unfinished_command:
            self.notify("Your last command is still running. Esc ends it.")
            self._composer.fill(typed)
        else:
            self._own_command = self._act(run)
