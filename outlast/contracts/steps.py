"""The arguments and results of the loop's steps."""

from typing import Literal

from outlast.contracts.base import Record
from outlast.contracts.session import Outcome, Status


class StepRef(Record):
    session: str
    step: int


class CallRef(Record):
    session: str
    call: str


class Call(Record):
    id: str
    title: str
    concurrent: bool


class Child(Record):
    id: str
    title: str


class Reply(Record):
    """With no calls, the agent would stop."""

    kind: Literal["reply"] = "reply"
    preview: str = ""
    calls: tuple[Call, ...] = ()
    next_step: int
    cost: float
    unpriced: bool = False


class Done(Record):
    kind: Literal["done"] = "done"
    preview: str
    child: Child | None = None
    """A subagent to start."""
    status: Status | None = None
    """Present if the call changed it."""


class Wait(Record):
    """Not now. Ask again once the session has been nudged, or after `seconds`."""

    kind: Literal["wait"] = "wait"
    status: Status
    reason: str = ""
    """What a session that counts as running is waiting for."""
    seconds: float | None = None
    child: Child | None = None
    """A subagent to start first."""


class Conclusion(Record):
    """With no outcome, there is more to do."""

    kind: Literal["conclusion"] = "conclusion"
    outcome: Outcome | None
    status: Status
