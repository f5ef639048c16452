"""What the SDK returns. As JSON, these have OpenCode's spelling."""

from dataclasses import dataclass
from typing import Literal, Self

from outlast import __version__
from outlast.base.ids import derived_id
from outlast.contracts.playbook import Progress
from outlast.contracts.session import State
from outlast.contracts.sleep import Sleep
from outlast.contracts.transcript import Message, MessageInfo, ModelRef, Part, Shape, Todo, Tokens
from outlast.store.requests import Need, Question, Request, RequestKind
from outlast.store.session import Session


class SessionTime(Shape):
    created: int
    updated: int


class ChangedFile(Shape):
    file: str
    status: Literal["added", "deleted", "modified", "renamed"]
    old_name: str | None = None


class CheckResult(Shape):
    command: str
    result: Literal["passed", "failed", "not_run"]
    """When it last ran in this job."""
    exit: int | None = None


class Unfinished(Shape):
    """A subagent that failed or was aborted, or whose work is not merged."""

    id: str
    title: str
    state: State
    reason: str
    unmerged: bool


class Recap(Shape):
    """How a session's latest job went, with its subagents."""

    files: tuple[ChangedFile, ...]
    """Without the ignored files that commands changed."""
    files_complete: bool
    """False if a step's changes are not on record, or a command ran in the background."""
    check: CheckResult | None
    changed_check: tuple[str, ...]
    """The check's scripts and its test runner's settings, where the session changed them."""
    changed_tests: tuple[str, ...]
    """Tests that were there before."""
    open_todos: tuple[str, ...]
    subagents: tuple[Unfinished, ...]
    unasked: tuple[str, ...]
    """The calls and questions that an unattended job was refused."""
    undone: bool = False
    """Whether `undo` has taken back changes of this job. `files` has only those that stand."""


class SessionInfo(Shape):
    id: str
    parent_id: str | None
    root_id: str
    title: str
    agent: str
    model: ModelRef
    state: State
    reason: str
    """Why it is in that state."""
    reason_code: str = ""
    """The same for programs. docs/jobs.md lists the codes."""
    notice: str
    """Why the last signal had no effect, if it had none."""
    steps: int
    cost: float
    """In dollars, its own."""
    total_cost: float
    """With that of its subagents."""
    unpriced: bool = False
    total_unpriced: bool = False
    """With the one above: the cost leaves out calls to a model with no known price."""
    tokens: Tokens
    context_used: int
    context_window: int | None
    undone_from: str | None
    """The message from which an undo that can still be redone took the changes back."""
    todos: tuple[Todo, ...]
    pending: tuple[str, ...]
    """The ids of the requests that it, or a subagent of it, is waiting on."""
    directory: str
    direct: bool
    host: str
    repo: str | None
    branch: str | None
    """Set while it works in a worktree."""
    pull_request: str | None = None
    """The URL of the one from that branch."""
    progress: Progress | None = None
    """Set for a playbook."""
    sleeps: tuple[Sleep, ...] = ()
    """What it waits for, if that is a time, a command or an event."""
    slug: str
    project_id: str
    version: str
    time: SessionTime
    recap: Recap | None = None
    """Only from `Job.wait`."""

    @classmethod
    def of(cls, session: Session) -> Self:
        return cls(
            id=session.id,
            parent_id=session.parent_id,
            root_id=session.root_id,
            context_used=session.notes.context.used,
            context_window=session.notes.context.window,
            undone_from=session.notes.undone[-1].message_id if session.notes.undone else None,
            title=session.title,
            agent=session.agent,
            model=session.model,
            state=session.standing.state,
            reason=session.standing.reason.text,
            reason_code=session.standing.reason.code,
            notice=session.standing.notice,
            steps=session.notes.step,
            cost=session.accounts.usage.cost,
            total_cost=session.accounts.tree_usage.cost,
            unpriced=bool(session.accounts.usage.unpriced),
            total_unpriced=bool(session.accounts.tree_usage.unpriced),
            tokens=session.accounts.usage.tokens,
            todos=session.notes.todos,
            pending=session.standing.pending,
            directory=str(session.workspace.directory),
            direct=session.direct,
            host=session.host,
            repo=session.origin.url if session.origin else None,
            branch=session.worktree.branch if session.worktree else None,
            pull_request=session.pull.url if session.pull else None,
            progress=session.notes.play.progress if session.terms.script_id else None,
            sleeps=session.standing.sleeps,
            slug=session.id.removeprefix("ses_")[:8],
            project_id=derived_id("ses", str(session.workspace.project)).removeprefix("ses_"),
            version=__version__,
            time=SessionTime(created=session.created, updated=session.updated),
        )

    @property
    def has_ended(self) -> bool:
        return self.state in ("done", "failed", "aborted")


class PendingRequest(Shape):
    """An approval, a question or an unknown outcome that waits for a person."""

    id: str
    session_id: str
    root_id: str
    call_id: str
    """The id of the part that waits, if it is a tool call."""
    kind: RequestKind
    title: str
    detail: str
    created: int
    needs: tuple[Need, ...]
    questions: tuple[Question, ...]

    @classmethod
    def of(cls, request: Request) -> Self:
        detail = request.uncut_detail
        return cls.model_validate(request.model_dump() | {"callID": request.effect_key, "detail": detail})


class Export(Shape):
    info: SessionInfo
    messages: tuple[Message, ...]


class Restored(Shape):
    """What an undo or a redo did."""

    from_step: int
    files: tuple[str, ...]
    left: tuple[str, ...]
    """Files that were changed too, and left alone: someone else has changed them, or a version is not known."""
    notes: tuple[str, ...] = ()
    """What it could not know or do, and where it saved what it replaced. For a person to read."""


@dataclass(frozen=True)
class PartUpdate:
    """A part is new, or has changed. A finished part is reported once."""

    part: Part
    message: MessageInfo

    @property
    def role(self) -> Literal["user", "assistant"]:
        return self.message.role


@dataclass(frozen=True)
class Delta:
    """More text of an unfinished part: a reply, reasoning, or a command's output."""

    part_id: str
    text: str


@dataclass(frozen=True)
class Retraction:
    """The part came from a model call that was cut off, and is gone."""

    part_id: str


Update = PartUpdate | Delta | Retraction | SessionInfo


class TemporalStatus(Shape):
    address: str
    ui: str
    binary: str
    pid: int


class ProcessStatus(Shape):
    pid: int


class ServerStatus(Shape):
    url: str
    password: str
    pid: int | None
    """None until its first request."""


class StoreStatus(Shape):
    url: str


class StackStatus(Shape):
    """Lists only the processes that are alive."""

    up: bool
    home: str
    version: str | None = None
    """Of the running worker, which stays as it is across an upgrade until the stack is restarted."""
    supervisor: ProcessStatus | None = None
    temporal: TemporalStatus | None = None
    workers: tuple[ProcessStatus, ...] = ()
    server: ServerStatus | None = None
    store: StoreStatus
