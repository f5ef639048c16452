"""A job's updates as the protocol's."""

import re
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from pathlib import Path

from acp import schema

from outlast.clients.acp import changes
from outlast.clients.sdk import Delta, PartUpdate, Retraction, SessionInfo, Update
from outlast.contracts.reasons import Why
from outlast.contracts.transcript import FilePart, Part, ReasoningPart, RetryPart, TextPart, Todo, ToolPart
from outlast.services.following import is_finished

AcpUpdate = (
    schema.UserMessageChunk
    | schema.AgentMessageChunk
    | schema.AgentThoughtChunk
    | schema.ToolCallStart
    | schema.ToolCallProgress
    | schema.AgentPlanUpdate
)
TextsOf = Callable[[str], Awaitable[list[tuple[str, str | None, str]]]]

_KINDS = {
    **dict.fromkeys(("read", "list", "diff", "skill", "recall"), "read"),
    **dict.fromkeys(("edit", "write", "apply_patch"), "edit"),
    **dict.fromkeys(("glob", "grep", "lsp"), "search"),
    "bash": "execute",
    "process": "execute",
    "webfetch": "fetch",
    "websearch": "fetch",
    "task": "think",
}
_IMAGE = re.compile(r"data:(image/[^;,]+);base64,(.*)", re.DOTALL)
_STATUSES = {"pending": "pending", "running": "in_progress", "completed": "completed", "error": "failed"}


class Translator:
    """Subagents show as their tool calls only."""

    def __init__(self, info: SessionInfo, texts_of: TextsOf, *, with_prompts: bool) -> None:
        self._session_id = info.id
        self._directories = {info.id: Path(info.directory)}
        self._texts_of = texts_of
        self._with_prompts = with_prompts
        self._words: dict[str, tuple[TextPart | ReasoningPart, int]] = {}
        self._calls: set[str] = set()
        self._todos: tuple[Todo, ...] = ()
        self._reason = ""

    async def of(self, update: Update) -> AsyncIterator[AcpUpdate]:
        if isinstance(update, SessionInfo):
            self._directories[update.id] = Path(update.directory)
        if isinstance(update, SessionInfo) and update.id == self._session_id and update.reason != self._reason:
            self._reason = update.reason
            if update.reason_code == Why.SLEEPING:
                yield schema.AgentThoughtChunk(content=text(f"{update.reason}\n"))
        if isinstance(update, PartUpdate) and isinstance(part := update.part, ToolPart):
            kind = schema.ToolCallProgress if part.id in self._calls else schema.ToolCallStart
            self._calls.add(part.id)
            yield kind.model_validate(await self._call(part))
        else:
            for item in self._other(update):
                yield item

    async def _call(self, part: ToolPart) -> dict[str, object]:
        directory, files = (
            self._directories.get(part.session_id, self._directories[self._session_id]),
            changes.files_of(part),
        )
        hunks = list(changes.hunks(getattr(part.state, "metadata", {}).get("diff") or "", directory, files))
        # The whole files if the snapshots have them, since those show the formatter's work too.
        texts = await self._texts_of(part.id) if files else []
        diffs = [schema.FileEditToolCallContent(path=path, old_text=old, new_text=new) for path, old, new in texts]
        diffs = diffs or [hunk.diff for hunk in hunks]
        return {
            "toolCallId": part.id,
            "title": f"{part.tool} {getattr(part.state, 'title', None) or ''}".strip(),
            "kind": _KINDS.get(part.tool, "other"),
            "status": _STATUSES[part.state.status],
            "rawInput": part.state.input,
            "locations": changes.locations(part, directory, hunks),
            "content": None
            if part.is_open
            else diffs or [schema.ContentToolCallContent(content=text(fenced(part.result)))],
        }

    def _other(self, update: Update) -> Iterator[AcpUpdate]:
        match update:
            case SessionInfo() if update.id == self._session_id and update.todos != self._todos:
                self._todos = update.todos
                yield schema.AgentPlanUpdate(
                    entries=[_entry(todo) for todo in update.todos if todo.status != "cancelled"]
                )
            case Delta() if update.part_id in self._words:
                yield from self._say(update.part_id, update.text)
            case Retraction() if update.part_id in self._words:
                yield from self._say(update.part_id, "\n\n(That reply was cut off, and does not count.)\n\n")
            case PartUpdate():
                yield from self._part(update.part, update.role)

    def _part(self, part: Part, role: str) -> Iterator[AcpUpdate]:
        if part.session_id != self._session_id or getattr(part, "synthetic", None):
            return
        elif isinstance(part, RetryPart):
            yield schema.AgentThoughtChunk(content=text(f"{part.error.data.message}\n"))
        elif isinstance(part, TextPart) and role == "user":
            yield from [schema.UserMessageChunk(content=text(part.text))] if self._with_prompts else []
        elif isinstance(part, FilePart) and role == "user" and self._with_prompts:
            if image := _IMAGE.fullmatch(part.url):
                yield schema.UserMessageChunk(content=schema.ImageContentBlock(mime_type=image[1], data=image[2]))
        elif isinstance(part, TextPart | ReasoningPart):
            _, sent = self._words.setdefault(part.id, (part, 0))
            yield from self._say(part.id, part.text[sent:]) if is_finished(part) else []

    def _say(self, part_id: str, words: str) -> Iterator[AcpUpdate]:
        part, sent = self._words[part_id]
        self._words[part_id] = (part, sent + len(words))
        if words:
            yield (schema.AgentMessageChunk if isinstance(part, TextPart) else schema.AgentThoughtChunk)(
                content=text(words)
            )


def text(words: str) -> schema.TextContentBlock:
    return schema.TextContentBlock(text=words)


def _entry(todo: Todo) -> schema.PlanEntry:
    return schema.PlanEntry.model_validate(todo.model_dump())


def fenced(words: str) -> str:
    """Editors read content as markdown."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", words))])
    return f"{fence}\n{words}\n{fence}"
