"""What the store knows of the calls that a script makes, and what one step adds to that."""

from collections.abc import Collection
from dataclasses import replace

from outlast.activities.playbooks.names import Names
from outlast.activities.playbooks.place import Wanted
from outlast.contracts.transcript import ToolFailed, ToolPart
from outlast.store import Store, Transaction
from outlast.store.records import Play
from outlast.store.script_calls import ScriptCall


class Book:
    def __init__(self, store: Store, session_id: str, play: Play) -> None:
        self._store, self._session_id, self.run = store, session_id, play.run
        self._calls: dict[str, ScriptCall] = {}
        self._ended: dict[str, ToolPart] = {}
        self._seen: set[str] = set()
        self.turns = play.turns
        self.changed: dict[str, ScriptCall] = {}
        self.to_start: list[Wanted] = []
        """Never made before, or failed in an earlier run."""

    async def names(self) -> Names:
        return Names.after(await self._store.read(lambda tx: tx.script_calls.made(self._session_id)), self.run)

    async def look_up(self, wanted: Collection[Wanted]) -> None:
        if not (new := [call for call in wanted if call.name not in self._seen]):
            return
        self._seen.update(call.name for call in new)
        stored = await self._store.read(_with_parts, self._session_id, [call.name for call in new])
        for call in new:
            known, part = stored.get(call.name, (None, None))
            if known is None or part is None or (isinstance(part.state, ToolFailed) and known.run != self.run):
                self.to_start.append(call)
                continue
            self._calls[call.name] = known
            if known.spot != call.spot:
                self._put(known := replace(known, spot=call.spot))
            if not part.is_open:
                self._ended[call.name] = part
            elif known.run != self.run:  # It is joined, so a failure will be this run's.
                self._put(replace(known, run=self.run))

    def next_result(self, wanted: Collection[Wanted]) -> tuple[Wanted, ToolPart] | None:
        """Those that were handed over before come first, in the same order. So a script runs the same way again."""
        if not (ended := [call for call in wanted if call.name in self._ended]):
            return None
        call = min(ended, key=lambda call: self._calls[call.name].turn or self.turns + 1)
        if self._calls[call.name].turn is None:
            self.turns += 1
            self._put(replace(self._calls[call.name], turn=self.turns))
        return call, self._ended.pop(call.name)

    def stored(self, call: Wanted) -> ScriptCall:
        return self._calls[call.name]

    def begun(self, call: Wanted, part_id: str) -> ScriptCall:
        """One of `to_start`, as it is to be stored."""
        return ScriptCall(call.name, self.run, part_id, spot=call.spot, strand=call.strand.name)

    def part_of(self, call: Wanted) -> str | None:
        return self._calls[call.name].part_id if call.name in self._calls else None

    async def reading(self, name: str, now: float) -> float:
        """The clock, as it was when the script first came here."""
        for known in await self._store.read(lambda tx: tx.script_calls.find(self._session_id, [name])):
            return float(known.reading or now)
        self._put(ScriptCall(name, self.run, reading=repr(now)))
        return now

    def _put(self, call: ScriptCall) -> None:
        self._calls[call.name] = self.changed[call.name] = call


def _with_parts(tx: Transaction, session_id: str, names: list[str]) -> dict[str, tuple[ScriptCall, ToolPart]]:
    found = tx.script_calls.find(session_id, names)
    return {call.name: (call, tx.transcripts.call(call.part_id)) for call in found if call.part_id}


def error_of(part: ToolPart) -> str:
    return part.state.error if isinstance(part.state, ToolFailed) else ""
