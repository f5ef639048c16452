"""What the store knows of a session, in five parts. Each has its own owner, and is written only when it changes."""

from typing import Literal

from pydantic import Field

from outlast.contracts.forge import PullRequest
from outlast.contracts.reasons import NO_REASON, Reason
from outlast.contracts.record import Record
from outlast.contracts.session import State
from outlast.contracts.settings import Budget, Rule
from outlast.contracts.sleep import Sleep
from outlast.contracts.transcript import JsonObject, ModelRef, Todo
from outlast.contracts.workspace import Merged, Workspace, Worktree
from outlast.store.records import (
    Assignment,
    Clock,
    Configuration,
    Context,
    Detour,
    LastCheck,
    Origin,
    Play,
    Repeat,
    Stop,
    Told,
    Trace,
    Undone,
    Usage,
)


class Identity(Record):
    """What it is, and where it works. A step leaves this as it is."""

    id: str
    parent_id: str | None = None
    root_id: str
    of_playbook: bool = False
    """Its parent is a playbook, so it is a job in its own right."""
    title: str
    agent: str
    model: ModelRef
    created: int
    workspace: Workspace
    in_git: bool = False
    worktree: Worktree | None = None
    merged: tuple[Merged, ...] = ()
    host: str = ""
    """The one that has its workspace. Empty in the embedded stack."""
    direct: bool = False
    """Its job runs in a client's own process, and no workflow is to be woken for it."""
    configuration: Configuration | None = None
    origin: Origin | None = None
    denials: tuple[Rule, ...] = ()
    """With the two above, on the root, and for its whole tree."""


class Terms(Record):
    """What it was asked. Only whoever gave it its job changes these. Any session may have them."""

    until: str | None = None
    answer_schema: JsonObject | None = None
    budget: Budget = Field(default_factory=Budget)
    auto: bool = False
    unattended: bool = False
    """Nothing waits for a person."""
    pending_codes: tuple[int, ...] = ()
    """Exit codes by which a check says "not yet", besides the usual one."""
    protect: tuple[str, ...] = ()
    """Globs of the files that it may not change. With the four above, it binds its subagents too."""
    protected_since: int = 0
    """When it last went from no such globs to some. What it changed before is not held against it."""
    script_id: str | None = None
    """Of a playbook."""
    base_branch: str = ""
    """The branch on the forge that its tree's pull requests begin from, and go into."""
    assignment: Assignment | None = None
    traceparent: str = ""
    """That of the client that started it."""


class Standing(Record):
    """Where it stands. `jobs.states` and `jobs.control` own this, though an activity may note an outage or a hold."""

    state: State = "running"
    reason: Reason = NO_REASON
    pending: tuple[str, ...] = ()
    notice: str = ""
    hold: Reason | None = None
    """Why this session and its descendants may begin nothing new."""
    stop: Stop | None = None
    """The job is to end so, once its open calls are closed."""
    ended_as: Stop | None = None
    """Set while a job that had ended runs only to have its context summarised."""
    outage: str = ""
    """Why its step is waiting for a provider. Clearing it ends the wait."""
    sleeps: tuple[Sleep, ...] = ()
    insists: bool = False
    """It was resumed, so its next request goes out even if other jobs are backing off."""
    is_archived: bool = False
    """A person has dealt with how it ended. The next change of state takes this back."""
    nudges: int = 0
    stirs: int = 0
    """With the one above, as in `Status`."""


class Notes(Record):
    """What the loop keeps from one step to the next."""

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
    idle_checks: int = 0
    """Failures of the job's check since the agent last called a tool."""
    bad_answers: int = 0
    """Those in a row that did not fit the job's schema."""
    last_check: LastCheck | None = None
    check_recoveries: tuple[int, ...] = ()
    """When an attempt took a check over from one that had died. A check has no part to hold that."""
    breaches: tuple[tuple[str, str], ...] = ()
    """Protected files that it has changed and not put back, with their versions from before."""
    bad_endings: int = 0
    """How often it has stopped while there were some."""
    watched_step: int = 0
    """After this one there were none."""
    ran_commands: bool = False
    """Since what they left running was last ended."""
    background: tuple[str, ...] = ()
    """The keeper folders of the commands that it has left running."""
    detour: Detour = Field(default_factory=Detour)
    instructions_seen: tuple[str, ...] = ()
    repeats: tuple[Repeat, ...] = ()
    unasked: tuple[str, ...] = ()
    """On the root: the first calls and questions of its tree's job that nobody was there for."""
    todos: tuple[Todo, ...] = ()
    todo_reminder: Literal["", "due", "given"] = ""
    """Due once the current job has written its todos."""
    context: Context = Field(default_factory=Context)
    told: Told = Field(default_factory=Told)
    job_follows: str = ""
    """The last message before the current job began."""
    job_mark: int = 0
    """The last footprint before the current job began."""
    undone: tuple[Undone, ...] = ()
    last_restored: Undone | None = None
    """The latest undo or redo. One that was cut off counts as done exactly if it is this one."""
    play: Play = Field(default_factory=Play)
    merge_report: str = ""
    trace: Trace | None = None

    @property
    def has_undone_files(self) -> bool:
        return any(undone.files for undone in self.undone)


class Accounts(Record):
    """What it has used. `jobs.budgets` owns this."""

    usage: Usage = Field(default_factory=Usage)
    tree_usage: Usage = Field(default_factory=Usage)
    """Its own and its descendants'."""
    baseline: Usage = Field(default_factory=Usage)
    """The one above, as it was when the current job began. The budget counts from here."""
    clock: Clock = Field(default_factory=Clock)
    subagents: int = 0
    """Those started by a job in its own right, and by its subagents."""
    effects_begun: int = 0
    """On the root, for its whole tree. A trail that is longer shows that the store has been set back."""


class Session(Identity):
    terms: Terms = Field(default_factory=Terms)
    standing: Standing = Field(default_factory=Standing)
    notes: Notes = Field(default_factory=Notes)
    accounts: Accounts = Field(default_factory=Accounts)
    updated: int = 0
    revision: int = 0

    @property
    def is_blank(self) -> bool:
        """Created by a client, and never prompted."""
        return not (self.notes.prompt_id or self.active)

    @property
    def is_subagent(self) -> bool:
        return self.parent_id is not None and not (self.of_playbook or self.terms.script_id)

    @property
    def started_in(self) -> Workspace:
        """Its workspace, or the one that its worktree came from."""
        return self.worktree.origin if self.worktree else self.workspace

    @property
    def folder(self) -> str:
        """Where a person would say that it runs: their own folder, or the URL of the repository that it has cloned."""
        return self.origin.url if self.origin else str(self.started_in.directory)

    @property
    def pull(self) -> PullRequest | None:
        """That of its worktree, or of the last one that it had."""
        worktree = self.worktree or (self.merged[-1].worktree if self.merged else None)
        return worktree.pull if worktree else None

    @property
    def is_hindered(self) -> bool:
        return bool(self.standing.hold or self.standing.outage or self.standing.sleeps)

    def sleep_of(self, effect_key: str) -> Sleep | None:
        return next((sleep for sleep in self.standing.sleeps if sleep.call_id == effect_key), None)

    @property
    def lacks_its_worktree(self) -> bool:
        """It is planned or shelved, and is made before the next step."""
        return self.worktree is not None and (self.worktree.is_shelved or not self.worktree.base)

    @property
    def active(self) -> bool:
        return self.standing.state not in ("done", "failed", "aborted")
