"""A playbook, and how far it has come."""

import re

from pydantic import Field

from outlast.contracts.record import Record
from outlast.contracts.transcript import Shape


class Script(Record):
    name: str
    source: str
    args: dict[str, str] = Field(default_factory=dict)
    is_shipped: bool = False
    """One of outlast's own. Its commands are those that the person typed, so no rule applies to them."""

    @property
    def uses_forge(self) -> bool:
        return bool(re.search(r"\bawait forge\.", self.source))


class Progress(Shape):
    """The first four count the items of `each`."""

    queued: int = 0
    running: int = 0
    done: int = 0
    failed: int = 0
    landed: int = 0
    """Jobs."""
    phase: str = ""

    def in_words(self, state: str) -> list[str]:
        """`state` is the playbook's. Its items stay begun while it is suspended or has ended, but none runs."""
        begun = "running" if state in ("running", "waiting") else "stopped"
        last = ("landed", self.landed) if self.landed else ("done", self.done)
        counts = [("queued", self.queued), (begun, self.running), last, ("failed", self.failed)]
        return [f"{count:,} {name}" for name, count in counts if count]

    def plus(self, **counts: int) -> "Progress":
        return self.model_copy(update={name: getattr(self, name) + count for name, count in counts.items()})


class Rehearsal(Shape):
    """How far a script gets on the stored results alone. Each call is given in a few words."""

    reused: tuple[str, ...]
    joined: tuple[str, ...]
    """Those that are still under way."""
    new: tuple[str, ...]
    """The first that it would start. What follows them is not known before they end."""
    error: str = ""
