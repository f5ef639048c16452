"""What a tool is, and what it is given."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, Protocol, TypeVar

from pydantic import BaseModel

from outlast.activities.host import Host
from outlast.base.errors import OutlastError
from outlast.base.home import Home
from outlast.base.terminal import plain
from outlast.base.text import middle_cut, size_of
from outlast.contracts.settings import OutputLimits, Secrets
from outlast.contracts.sleep import Sleep
from outlast.contracts.transcript import Attachment, JsonObject
from outlast.contracts.workspace import Workspace
from outlast.jobs.scope import Scope
from outlast.jobs.sleeping import Doze
from outlast.permissions.access import Access
from outlast.store import Transaction
from outlast.store.errors import StoreUnavailable
from outlast.store.requests import Question

Arguments = TypeVar("Arguments", bound=BaseModel)
Note = TypeVar("Note", bound=BaseModel)


class ToolError(Exception):
    """The call failed. The message goes to the model, and says what to do instead."""


@contextmanager
def failing_the_call() -> Iterator[None]:
    """An error that names its cause becomes the call's result. The store's outage does not: the call is tried again."""
    try:
        yield
    except StoreUnavailable:
        raise
    except OutlastError as error:
        raise ToolError(str(error)) from None


class OutcomeUnknown(Exception):
    """The call may have had its effect, in whole or in part. The message says what is known."""


class NeedsAnswer(Exception):
    """The call is parked until the person has answered or declined. It is then run again, and recalls `note`."""

    def __init__(self, questions: Sequence[Question], note: BaseModel) -> None:
        self.questions = questions
        self.note = note


class Later(Exception):
    """What the call looked for has not come. It sleeps, and is then run again from its start."""

    def __init__(self, what: str, seconds: float | None, event: str = "") -> None:
        self.doze = Doze(what, seconds, event)


@dataclass(frozen=True)
class ToolResult:
    output: str
    """What the model reads."""
    metadata: JsonObject = field(default_factory=dict)
    """What only people see, such as `diff` or `exit`."""
    attachments: tuple[Attachment, ...] = ()


class Journal(Protocol):
    """An attempt's hold on its call's row in the ledger."""

    @property
    def token(self) -> int:
        """Higher than that of any earlier attempt."""

    def recall(self, shape: type[Note]) -> Note | None:
        """The last note that any attempt at this call wrote."""

    async def note(self, note: BaseModel) -> None:
        """Replace the note, durably. Raises `Fenced` if this attempt no longer holds the row: let that through."""


@dataclass(frozen=True)
class CallContext:
    host: Host
    scope: Scope
    secrets: Secrets
    call_id: str
    workspace: Workspace
    environment: Mapping[str, str]
    """For programs that the tool starts: the job's own, less the provider keys."""
    shell: str | None
    limits: OutputLimits
    folder: Path
    """The call's private folder, the same for every attempt. The tool creates it if it needs it."""
    journal: Journal
    mask: Callable[[str], str]
    """Hides provider keys. Results are masked anyway; a tool needs this only before it cuts text."""
    cleared: Sequence[Access]
    """What the rules allowed just now. Empty for a call that an earlier attempt began."""
    may_read: Callable[[Path], bool]
    """Whether the rules let this agent read a file unasked. A search leaves out the content of other files."""
    show: Callable[[str], Awaitable[None]]
    """Adds to the live output that people watch."""

    @property
    def sleep(self) -> Sleep | None:
        """The one that the call has woken from."""
        return self.scope.session.sleep_of(self.call_id)


@dataclass(frozen=True)
class SessionCall:
    """A call, seen from inside the transaction that opens it."""

    tx: Transaction
    home: Home
    scope: Scope
    secrets: Secrets
    id: str
    begun: bool
    """The tool has answered `NotYet` for this call before."""


class BaseTool(ABC, Generic[Arguments]):
    """What the model is told of a tool, and what the rules are."""

    name: str
    description: str
    read_only: bool = False
    """Such a call may run beside others, and again after a crash."""
    is_screened: bool = False
    arguments: type[Arguments]

    async def screen(self, arguments: Arguments) -> str:
        """Why the call is of no use, if that takes too long to find out in a transaction. Nobody has been asked yet."""
        return ""

    def describe(self, scope: Scope) -> str | None:
        """None if it is of no use in this job. The same at every step, or the provider's cache misses."""
        return self.description

    def review(self, arguments: Arguments, call: SessionCall) -> str | None:
        """What to show a person who is asked about the call, if not its arguments. May raise `ToolError`."""
        return None

    @abstractmethod
    def title(self, arguments: Arguments, workspace: Workspace) -> str:
        """The call in a few words, without the tool's name: a path, a pattern, a command."""

    @abstractmethod
    def accesses(self, arguments: Arguments, workspace: Workspace) -> list[Access]:
        """What the rules must allow before the call runs. May raise `ToolError`."""


class Tool(BaseTool[Arguments]):
    """A tool that acts on the world."""

    runs_commands: bool = False
    """It changes nothing before its first note, and may leave processes behind."""
    writes_after_its_command: bool = False
    """Otherwise, what is written once its command has ended is someone else's."""

    def may_change_files(self, arguments: Arguments) -> bool:
        return not self.read_only

    def has_come(self, arguments: Arguments, call: SessionCall) -> ToolResult | None:
        """For a call that sleeps: its result, if the store has it. Asked just before and after each sleep."""
        return None

    @abstractmethod
    async def run(self, arguments: Arguments, context: CallContext) -> ToolResult:
        """Carry out the call, or finish what an earlier attempt began. Cancellation must leave that possible."""

    async def interrupt(self, context: CallContext) -> str:
        """End for good whatever earlier attempts began, and say how far they got. Safe to repeat."""
        return ""


def as_shown(line: str, path: Path, context: CallContext) -> str:
    """A line of a file. A command's saved output is as the command wrote it, and is shown like the rest of it."""
    return context.mask(plain(line) if path.name == "output" and path.is_relative_to(context.host.home.calls) else line)


def capped(text: str, context: CallContext) -> str:
    """Within the limit. What is longer is saved whole, for the agent to read."""
    text = context.mask(text)
    saved = context.folder / "output"
    gap = f"[Cut here, from {size_of(text)}. Read or grep the saved output: {saved}]"
    if (shown := cut_to(context.limits, text, gap)) != text:
        context.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        saved.write_text(text, encoding="utf-8")
    return shown


def cut_to(limits: OutputLimits, text: str, gap: str) -> str:
    """Both ends of a text that has too many lines or bytes, with `gap` on a line between them."""
    if text.rstrip("\n").count("\n") >= limits.max_lines:
        half = max(1, limits.max_lines // 2)
        text = "\n".join([*text.split("\n", half)[:half], gap, *text.rstrip("\n").rsplit("\n", half)[1:]])
    return middle_cut(text, limits.max_bytes, gap)
