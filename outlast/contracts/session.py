"""A session as its workflow sees it."""

from datetime import timedelta
from typing import Literal

from outlast.contracts.record import Record

WORKFLOW = "Session"
TASK_QUEUE = "outlast"
WAKE = "wake"
"""The signal that says only: the store has changed, look at it."""
SIGNAL_LIMIT = 200_000
"""Bytes in the argument of a signal."""
RPC_TIMEOUT = timedelta(seconds=5)
"""For a request to Temporal."""

EndState = Literal["done", "failed", "aborted"]
State = Literal["running", "suspended", "waiting"] | EndState


def task_queue(tenant: str, host: str = "") -> str:
    return TASK_QUEUE + (f"-{tenant}" if tenant else "") + (f"@{host}" if host else "")


class Pending(Record):
    id: str
    session: str
    kind: str
    title: str


class Status(Record):
    """The answer to the `status` query. Cost and pending requests include those of subagents."""

    state: State = "running"
    reason: str = ""
    reason_code: str = ""
    step: int = 0
    cost: float = 0.0
    unpriced: bool = False
    """The cost leaves out calls to a model with no known price."""
    pending: tuple[Pending, ...] = ()
    todos: tuple[str, ...] = ()
    notice: str = ""
    """Why the last signal had no effect, if it had none."""
    revision: int = 0
    """Of two statuses, the one with the higher revision is the newer."""
    nudges: int = 0
    """Rises whenever something happens that the loop itself may have been waiting for."""
    stirs: int = 0
    """Rises when even the parked calls must be asked again: on a stop, or a resume."""


class Outcome(Record):
    """What a run of the workflow returns."""

    state: EndState
    reason: str
    reason_code: str = ""
    preview: str
    cost: float


class Signal(Record):
    key: str
    name: str
    argument: str | None
    """Unparsed JSON, empty if there was none. None if it was over the limit."""

    @classmethod
    def of(cls, key: str, name: str, data: bytes) -> "Signal":
        return cls(
            key=key, name=name[:50], argument=data.decode(errors="replace") if len(data) <= SIGNAL_LIMIT else None
        )


class Delivery(Record):
    session: str
    signals: tuple[Signal, ...]


class Labels(Record):
    agent: str
    project: str
    root: str


class Briefing(Record):
    """Where the session stands once a delivery is stored."""

    title: str
    status: Status
    step: int
    """The step to begin with: the one that is unfinished, else a new one."""
    is_scripted: bool = False
    due: tuple[str, ...] = ()
    """The parked calls that have got what they were waiting for."""
    seconds_left: float | None
    """Until a subagent's deadline."""
    queue: str | None = None
    """That of the host with the session's workspace, if it is not the workflow's own."""
    labels: Labels | None
    """None on a server where the search attributes could not be registered."""
    signals_stored: int | None = None
    """Of the delivery. Older histories do not say."""
