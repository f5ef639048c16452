"""A session's messages. Only the latest are held, so a session of any length opens at once."""

from collections.abc import Sequence

from markdown_it import MarkdownIt
from rich.console import Group, RenderableType
from rich.markdown import Markdown
from rich.padding import Padding
from textual.containers import VerticalScroll
from textual.widgets import Static

from outlast.base.text import one_line
from outlast.clients.cli.output import calls
from outlast.clients.cli.output.terminal import printable, styled
from outlast.clients.sdk import Message
from outlast.contracts.transcript import Part, ReasoningPart, RetryPart, TextPart, ToolPart, ToolRunning

_MOST_HELD = 400
_LIVE_LINES = 10
_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])


class PartView(Static):
    def __init__(self, part: Part, role: str) -> None:
        self.part, self._role = part, role
        content, kind = _rendered(part, role)
        super().__init__(content, classes=kind)

    def show(self, part: Part) -> None:
        self.part = part
        self.update(_rendered(part, self._role)[0])


class Transcript(VerticalScroll, can_focus=False):
    def __init__(self) -> None:
        super().__init__()
        self._views: dict[str, PartView] = {}
        self._roles: dict[str, str] = {}

    async def replace(self, messages: Sequence[Message], hint: str) -> None:
        self._roles = {message.info.id: message.info.role for message in messages}
        parts = (part for message in messages for part in message.parts if _is_shown(part))
        self._views = {part.id: PartView(part, self._roles[part.message_id]) for part in parts}
        await self.remove_children()
        await self.mount_all([*([Static(styled(hint), classes="hint")] if hint else []), *self._views.values()])
        self.anchor()

    def note_role(self, message_id: str, role: str) -> None:
        self._roles[message_id] = role

    def show(self, part: Part) -> None:
        if view := self._views.get(part.id):
            view.show(part)
        elif _is_shown(part):
            self._views[part.id] = view = PartView(part, self._roles.get(part.message_id, "assistant"))
            self.mount(view)
            if len(self._views) > _MOST_HELD and self.is_vertical_scroll_end:
                self.drop(next(iter(self._views)))

    def extend(self, part_id: str, text: str) -> None:
        if (view := self._views.get(part_id)) and isinstance(view.part, TextPart | ReasoningPart):
            view.show(view.part.model_copy(update={"text": view.part.text + text}))

    def drop(self, part_id: str) -> None:
        if view := self._views.pop(part_id, None):
            view.remove()


def _is_shown(part: Part) -> bool:
    return isinstance(part, TextPart | ReasoningPart | ToolPart | RetryPart)


def _markdown(text: str) -> Markdown:
    """HTML stays text, and a link shows where it leads."""
    rendered = Markdown("", hyperlinks=False)
    rendered.parsed = _PARSER.parse(text)
    return rendered


def _rendered(part: Part, role: str) -> tuple[RenderableType, str]:
    match part:
        case TextPart(synthetic=True):
            return styled(one_line(part.text, 200)), "aside"
        case TextPart() if role == "user":
            return styled(part.text), "prompt"
        case TextPart():
            return _markdown(printable(part.text)), "words"
        case ReasoningPart():
            return styled(part.text), "reasoning"
        case ToolPart():
            lines = list(calls.result_lines(part, streamed=False))
            if isinstance(part.state, ToolRunning):
                output = str(part.state.metadata.get("output") or "running…")
                lines = [styled((line[:300], "dim")) for line in output.splitlines()[-_LIVE_LINES:]]
            heading = calls.heading(part) + styled(("  picked up after a crash" if part.recovered else "", "yellow"))
            return Group(heading, *(Padding(line, (0, 0, 0, 2)) for line in lines)), "call"
        case _:
            return styled((part.error.data.message if isinstance(part, RetryPart) else "", "yellow")), "aside"
