"""The input box, the panel for a request, and the two kinds of dialog."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

from rich.console import RenderableType
from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.message import Message
from textual.screen import ModalScreen
from textual.widgets import Button, Input, OptionList, Static, TextArea
from textual.widgets.option_list import Option

from outlast.clients.cli.output import requests
from outlast.clients.cli.output.terminal import styled
from outlast.clients.sdk import PendingRequest


class Composer(TextArea):
    @dataclass
    class Submitted(Message):
        text: str

    def on_key(self, event: events.Key) -> None:
        if event.key in ("enter", "ctrl+j", "shift+enter"):
            event.prevent_default()
            event.stop()
            if event.key != "enter":
                self.insert("\n")
            elif text := self.text.strip():
                self.clear()
                self.post_message(self.Submitted(text))


class RequestPanel(Vertical):
    """It never takes the focus by itself: a key meant for the input box must not approve anything."""

    @dataclass
    class Decided(Message):
        request: PendingRequest
        choice: str

    def __init__(self, request: PendingRequest, asker: str) -> None:
        super().__init__()
        self.request, self._asker = request, asker

    def compose(self) -> ComposeResult:
        with VerticalScroll(can_focus=False):
            yield Static(requests.described(self.request, self._asker))
        with Horizontal():
            for choice, label in self._choices().items():
                yield Button(
                    styled(label),
                    "primary" if choice in ("approve", "continue") else "default",
                    name=choice,
                    compact=True,
                )
            typing = "type an answer" if self.request.kind == "question" else "Reject sends what you type"
            yield Static(styled((f"tab to choose · {typing}" if self.request.kind != "unknown" else "", "dim")))

    def on_button_pressed(self, event: Button.Pressed) -> None:
        self.post_message(self.Decided(self.request, event.button.name or ""))

    def _choices(self) -> dict[str, str]:
        if self.request.kind == "unknown":
            return {"continue": "Tell the agent", "rerun": "Run it again"}
        if self.request.kind == "question":
            options = self.request.questions[0].options if len(self.request.questions) == 1 else ()
            return {f"answer:{option.label}": option.label for option in options[:5]} | {"reject": "Decline"}
        grant = requests.lasting_grant(self.request)
        return {"approve": "Approve", **({"always": f"Always: {grant[:30]}"} if grant else {}), "reject": "Reject"}


class Picker(ModalScreen[str]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "dismiss"),
        Binding("down", "move(1)"),
        Binding("up", "move(-1)"),
    ]

    def __init__(self, title: str, choices: Mapping[str, Text]) -> None:
        super().__init__()
        self._title, self._choices = title, choices

    def compose(self) -> ComposeResult:
        with Vertical():
            yield Input(placeholder=f"{self._title}: type to narrow", compact=True)
            yield OptionList()

    def on_mount(self) -> None:
        self._narrow("")

    def on_input_changed(self, event: Input.Changed) -> None:
        self._narrow(event.value.lower())

    def on_input_submitted(self) -> None:
        self.query_one(OptionList).action_select()

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.dismiss(event.option.id)

    def action_move(self, step: int) -> None:
        options = self.query_one(OptionList)
        (options.action_cursor_down if step > 0 else options.action_cursor_up)()

    def _narrow(self, typed: str) -> None:
        options = self.query_one(OptionList).clear_options()
        options.add_options(
            [Option(label, key) for key, label in self._choices.items() if typed in label.plain.lower()]
        )
        options.action_first()


class Sheet(ModalScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,q", "dismiss")]

    def __init__(self, content: RenderableType) -> None:
        super().__init__()
        self._content = content

    def compose(self) -> ComposeResult:
        with VerticalScroll():
            yield Static(self._content)
