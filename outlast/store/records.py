"""What the store knows of a session."""

from typing import Literal

from pydantic import Field

from outlast.contracts.base import Record
from outlast.contracts.session import EndState, State
from outlast.settings import Budget, Rule
from outlast.snapshots.records import AnyPath, Head
from outlast.transcript import JsonObject, ModelRef, Todo, Tokens
from outlast.workspace import Merged, Workspace, Worktree

END_STATES = ("done", "failed", "aborted")
SET_BACK = "This job's record was set back: the store was restored from an older copy."
"""Begins the notice of such a job."""


class Usage(Record):
    cost: float = 0.0
    tokens: Tokens = Field(default_factory=Tokens)
    steps: int = 0
    unpriced: int = 0
    """Calls to a model with no known price, which `cost` leaves out."""

    @classmethod
    def of(cls, tokens: Tokens, cost: float | None) -> "Usage":
        """Of one call."""
        return cls(cost=cost or 0.0, tokens=tokens, unpriced=int(cost is None))

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            cost=self.cost + other.cost,
            tokens=self.tokens + other.tokens,
            steps=self.steps + other.steps,
            unpriced=self.unpriced + other.unpriced,
        )


class Clock(Record):
    """Time spent running. Waiting for a person or a provider, or suspended, it stands still."""

    banked_ms: int = 0
    since: int | None = None

    @property
    def ticks(self) -> bool:
        return self.since is not None

    def seconds(self, now: int) -> float:
        return (self.banked_ms + (0 if self.since is None else max(0, now - self.since))) / 1000

    def set_running(self, running: bool, now: int) -> "Clock":
        return Clock(banked_ms=round(self.seconds(now) * 1000), since=now if running else None)


class Job(Record):
    """The terms that a person set when they started the job. They bind its whole tree."""

    settings_id: str
    secrets_id: str
    auto: bool = False
    notifies: bool = False
    inventory_id: str = ""
    """Empty until the first step has looked."""
    traceparent: str = ""
    """That of the client that started it."""
    until: str | None = None
    answer_schema: JsonObject | None = None
    budget: Budget = Field(default_factory=Budget)
    baseline: Usage = Field(default_factory=Usage)
    """What the tree had used before: the budget counts from here."""


class Assignment(Record):
    """The task that a subagent is working on for its parent."""

    call_id: str
    background: bool = False
    seconds: float | None = None


class Stop(Record):
    state: Literal["failed", "aborted"]
    reason: str


class Ending(Record):
    state: EndState
    reason: str


class Detour(Record):
    """The model and key that last worked, if not the first. Steps begin with them for a while."""

    model: int = 0
    key: int = 0
    until: int = 0


class Repeat(Record):
    """A recent call, and how many times running it has given this result."""

    call: str
    result: str
    count: int


class Concession(Record):
    """Something that one model's requests go without, because its provider refused it."""

    kind: Literal["files", "reasoning", "results", "tool", "field", "format", "nothing"]
    model: str
    why: str
    name: str = ""
    """Of the tool, the field, or the format to use instead."""
    first: str = ""
    last: str = ""
    """With the one above, the messages that it applies to."""


class Context(Record):
    """Which of the transcript goes into a request."""

    summary_id: str = ""
    summarised_through: str = ""
    pruned_through: str = ""
    """Tool output up to this message is left out."""
    request_ids: tuple[str, ...] = ()
    """The job's first message from a person and their latest ones, which outlast a summary word for word."""
    used: int = 0
    window: int | None = None
    """With the one above, in tokens, as of the last reply."""
    density: float = 1.0
    """The provider's count of tokens over our estimate."""
    ceiling: int | None = None
    """In estimated tokens, learnt from a provider's overflow error."""
    summaries: int = 0
    overflows: int = 0
    """With the one above, counted since the last ordinary reply."""
    summary_wanted: bool = False
    concessions: tuple[Concession, ...] = ()

    def but(self, **changes: object) -> "Context":
        return self.model_copy(update=changes)


class Undone(Record):
    """One `undo`, kept until the model has been told of it or it is redone."""

    from_step: int
    message_id: str
    """The first whose changes were taken back."""
    footprints: tuple[str, ...]
    files: tuple[str, ...]
    left: tuple[str, ...] = ()
    saved: str = ""
    """The name of the folder that holds what it replaced."""
    was_back: bool = False
    """The files were as it wanted them already, so its redo has nothing to do either."""
    heads: dict[AnyPath, Head] = Field(default_factory=dict)
    """Where the repositories stood, by their folders."""


class Origin(Record):
    """The repository of a job whose workspace is a clone. Such a job can move to another host."""

    url: str
    ref: str = ""
    push: bool = False
    trust: bool = False
    base: str = ""
    """The commit that it began from, once it has been cloned."""
    shared: str = ""
    """The last commit of its branch that both the clone and the repository are known to have had."""
    generation: int = 0
    """Rises with each move."""
    is_built: bool = False
    is_configured: bool = False
    result_id: str = ""
    result_step: int = -1
    """The patch, and the step after which it was made."""

    def but(self, **changes: object) -> "Origin":
        return self.model_copy(update=changes)


class Trace(Record):
    """The span of the session's current job, in hex. Its model calls, tools and subagents hang from it."""

    trace_id: str
    span_id: str
    parent_id: str = ""
    began: int
    is_sent: bool = False


class Session(Record):
    id: str
    parent_id: str | None = None
    root_id: str
    title: str
    agent: str
    model: ModelRef
    workspace: Workspace
    in_git: bool = False
    created: int
    updated: int = 0
    revision: int = 0

    job: Job | None = None
    """On the root."""
    denials: tuple[Rule, ...] = ()
    """On the root, and binding its whole tree."""
    assignment: Assignment | None = None
    host: str = ""
    """The one that has its workspace. Empty in the embedded stack."""
    origin: Origin | None = None
    """On the root."""
    trace: Trace | None = None
    direct: bool = False
    """Its job runs in a client's own process, and no workflow is to be woken for it."""

    state: State = "running"
    reason: str = ""
    pending: tuple[str, ...] = ()
    notice: str = ""
    hold: str | None = None
    """Why this session and its descendants may begin nothing new."""
    stop: Stop | None = None
    """The job is to end so, once its open calls are closed."""
    nudges: int = 0
    effects_begun: int = 0
    """On the root, for its whole tree. A trail that is longer shows that the store has been set back."""

    step: int = 0
    """The last one claimed."""
    reply_due: bool = False
    """The transcript ends with something that the model has yet to answer."""
    prompt_id: str = ""
    """The last user message."""
    steps_since_input: int = 0
    replies_cut_short: int = 0
    false_endings: int = 0
    """Replies in a row that had no call, and were no answer either."""
    outage: str = ""
    """Why its step is waiting for a provider. Clearing it ends the wait."""
    insists: bool = False
    """It was resumed, so its next request goes out even if other jobs are backing off."""
    idle_checks: int = 0
    """Failures of the job's check since the agent last called a tool."""
    bad_answers: int = 0
    """Those in a row that did not fit the job's schema."""
    ended_as: Ending | None = None
    """Set while a job that had ended runs only to have its context summarised."""
    ran_commands: bool = False
    """Since what they left running was last ended."""
    detour: Detour = Field(default_factory=Detour)
    instructions_seen: tuple[str, ...] = ()
    repeats: tuple[Repeat, ...] = ()
    todos: tuple[Todo, ...] = ()
    job_follows: str = ""
    """The last message before the current job began."""
    job_mark: int = 0
    """The last footprint before the current job began."""
    context: Context = Field(default_factory=Context)
    undone: tuple[Undone, ...] = ()
    last_restored: Undone | None = None
    """The latest undo or redo. One that was cut off counts as done exactly if it is this one."""
    background: tuple[str, ...] = ()
    """The keeper folders of the commands that it has left running."""
    worktree: Worktree | None = None
    merged: tuple[Merged, ...] = ()
    merge_report: str = ""

    usage: Usage = Field(default_factory=Usage)
    tree_usage: Usage = Field(default_factory=Usage)
    """Its own and its descendants'."""
    clock: Clock = Field(default_factory=Clock)

    @property
    def is_blank(self) -> bool:
        """Created by a client, and never prompted."""
        return not (self.prompt_id or self.active)

    @property
    def active(self) -> bool:
        return self.state not in END_STATES
