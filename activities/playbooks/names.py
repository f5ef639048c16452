"""What a script's calls and clock readings are known by, so that it meets them again when it runs from the top.

A second try changes the order in which items run. So each is known by what came before it in its own strand.
"""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Collection, Iterable

from pydantic import ConfigDict, Field

from outlast.contracts.record import Record
from outlast.contracts.transcript import JsonObject
from outlast.store.script_calls import ScriptCall

_ADDRESS = re.compile(r" at 0x[0-9a-f]+>")  # In an object's repr. It differs from run to run.


class Strand(Record):
    """One line of a script's work: its top level, an item of `each`, or a branch of `gather`."""

    name: str = ""
    """Empty for the top level."""
    mark: str = ""
    """Its last call. Before that, its label: its name has a number, which an edit may shift."""
    is_ahead: bool = False
    """It has got further than in any earlier run."""


class Fork(Record):
    parent: Strand
    fresh: int
    """As `Names.fresh` was when it began."""
    is_familiar: bool
    """An earlier run had some of its branches."""


class Names(Record):
    """A call's name is its *kind* (its function and arguments) and a number. Its *spot* is its kind after a mark."""

    model_config = ConfigDict(frozen=False)

    has_strands: bool = True
    """Not if the playbook's calls were stored without spots: other readings and draws would make it repeat them."""
    here: Strand = Field(default_factory=Strand)
    fresh: int = 0
    """How many results it has had of calls that this run carried out."""
    counts: Counter[str] = Field(default_factory=Counter)
    """Of the calls of each kind, and of spots, strands and readings."""
    taken_early: set[str] = Field(default_factory=set)
    """Names beyond their kind's count."""

    # The rest is of what was stored when the script last began from the top.
    at_spot: dict[str, str] = Field(default_factory=dict)
    of_kind: dict[str, dict[str, list[str]]] = Field(default_factory=dict)
    """By the strand that made them, the first of each last."""
    highest: Counter[str] = Field(default_factory=Counter)
    known: set[str] = Field(default_factory=set)
    """The strands of earlier runs."""
    to_come: set[str] = Field(default_factory=set)
    """Those of them that wait to begin."""

    @classmethod
    def after(cls, made: Collection[ScriptCall], run: str) -> "Names":
        names = cls(has_strands=not made or any(call.spot for call in made))
        for call in sorted(made, key=lambda call: _split(call.name), reverse=True):
            kind, number = _split(call.name)
            names.highest[kind] = max(names.highest[kind], number)
            if call.spot and call.strand is not None:
                names.at_spot[call.spot] = call.name
                names.of_kind.setdefault(kind, {}).setdefault(call.strand, []).append(call.name)
                names.known.update([call.strand] if call.run != run else [])
        return names

    def call(self, function: str, arguments: JsonObject, key: str | None) -> tuple[str, str | None]:
        """Its name, and its spot. A run after a crash finds every call at its spot: the other ways are for changes."""
        kind = _digest(function, arguments if key is None else key)
        spot = self._next(_digest(kind, self.here.mark))
        name = self._at(spot) or self._own(kind)
        if not name and key is None and self._is_kept_for_others(kind):
            self.highest[kind] += 1
            name = f"{kind}-{self.highest[kind]}"
        name = name or self._following(kind)
        self._take(name)
        return name, spot if self.has_strands else None

    def reading(self) -> str:
        return self._next(f"clock-{self.here.mark}")

    def fork(self, labels: Iterable[str]) -> Fork:
        stems = Counter(_stem(self.here, label) for label in (labels if self.known else ()))
        branches = {f"{stem}-{self.counts[stem] + n + 1}" for stem, count in stems.items() for n in range(count)}
        known = self.known & branches
        self.to_come |= known
        return Fork(parent=self.here, fresh=self.fresh, is_familiar=bool(known))

    def branch(self, fork: Fork, label: str) -> None:
        if self.has_strands:
            name = self._next(stem := _stem(fork.parent, label))
            is_newcomer = fork.is_familiar and name not in self.known
            self.here = Strand(name=name, mark=stem, is_ahead=fork.parent.is_ahead or is_newcomer)
            self.to_come.discard(name)

    def join(self, fork: Fork) -> None:
        """Stored results come first, so a fork that has lasted until a fresh one was waiting for one itself."""
        if self.has_strands:
            parent = fork.parent
            # Strands with one label begin in order, but may come here in any.
            mark = parent.name if parent.name.startswith(parent.mark) else parent.mark
            self._go_on(parent, mark, is_further=self.fresh > fork.fresh)

    def hand(self, strand: Strand, call: ScriptCall, run: str) -> None:
        """The strand gets that call's result."""
        is_fresh = call.run == run
        self.fresh += is_fresh
        self._go_on(strand, call.name if self.has_strands else str(call.part_id), is_further=is_fresh)

    def _go_on(self, strand: Strand, mark: str, *, is_further: bool) -> None:
        """The top level is never ahead: an edit may have moved any item's call there."""
        self.here = Strand(name=strand.name, mark=mark, is_ahead=bool(strand.name) and (strand.is_ahead or is_further))

    def _at(self, spot: str) -> str | None:
        name = self.at_spot.pop(spot, None)
        return name if name and not self._is_taken(name) else None

    def _own(self, kind: str) -> str | None:
        own = self.of_kind.get(kind, {}).get(self.here.name, [])
        while own and self._is_taken(own[-1]):
            own.pop()
        return own[-1] if own else None

    def _is_kept_for_others(self, kind: str) -> bool:
        """A strand that is not ahead does nothing that was not done before, though perhaps by another strand."""
        makers = self.of_kind.get(kind)
        return bool(self.here.is_ahead and makers and (self.highest[kind] > 1 or self.to_come.intersection(makers)))

    def _take(self, name: str) -> None:
        kind, _ = _split(name)
        self.taken_early.add(name)
        while self._following(kind) in self.taken_early:
            self.taken_early.remove(self._next(kind))
        if self.counts[kind] >= self.highest[kind]:
            self.highest.pop(kind, None)
            self.of_kind.pop(kind, None)

    def _is_taken(self, name: str) -> bool:
        kind, number = _split(name)
        return number <= self.counts[kind] or name in self.taken_early

    def _following(self, stem: str) -> str:
        return f"{stem}-{self.counts[stem] + 1}"

    def _next(self, stem: str) -> str:
        self.counts[stem] += 1
        return f"{stem}-{self.counts[stem]}"


def _stem(parent: Strand, label: str) -> str:
    return _digest(parent.name, _ADDRESS.sub(">", label))


def _split(name: str) -> tuple[str, int]:
    kind, _, number = name.partition("-")
    return kind, int(number)


def _digest(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:24]
