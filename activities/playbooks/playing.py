"""Runs a script as far as the stored results take it. Nothing here changes the store, or the world."""

import asyncio
import json
import time
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import pydantic_monty as monty

from outlast.activities.playbooks.book import Book, error_of
from outlast.activities.playbooks.names import Fork
from outlast.activities.playbooks.place import Place, Wanted
from outlast.activities.playbooks.tools.forge import OF_FORGES
from outlast.base.text import clean, clean_json, gist, one_line
from outlast.contracts.playbook import Script
from outlast.contracts.transcript import JsonObject, ToolCompleted, ToolPart
from outlast.playbooks import sandbox
from outlast.store.records import Ending

FUNCTIONS = (
    "agent",
    "tell",
    "sh",
    "land",
    "discard",
    "diff",
    "ask",
    "wait",
    "play",
    "suspend",
    *(tool.name for tool in OF_FORGES),
)
FIRST_JOBS = 5
_MOST_CALLS = 100_000
_MOST_AT_ONCE = 1000
_MOST_LINES = 100_000
_MOST_PRINTED = 20_000_000
_MOST_ASIDES = 150_000
_MOST_READINGS = 1000
_MOST_CHARACTERS = 1_000_000
_LINE_CHARACTERS = 2000
_CLOCKS = ("time.time", "datetime.now", "date.today")


class _OverALimit(Exception):
    pass


@dataclass
class Played:
    place: Place
    dump: bytes | None = None
    ending: Ending | None = None
    """Set if there is no dump."""
    lines: list[str] = field(default_factory=list)
    """The last of those that `place` counts."""
    handed: list[Wanted] = field(default_factory=list)


async def play(script: Script, seed: str, book: Book, place: Place, dump: bytes | None) -> Played:
    if dump is None:
        place.names = await book.names()
    player = _Player(book, Played(place))
    async with sandbox.opened(script, seed) as session:
        try:
            async with player.patience:
                if dump is None:
                    at = await sandbox.start(session, script, player.on_print, has_strands=place.names.has_strands)
                else:
                    at = await session.load_snapshot(dump, print_callback=player.on_print)
                await player.go_on(at)
        except monty.MontyError as error:
            player.fail(player.complaint or await sandbox.explained(error, session, script))
        except (_OverALimit, TimeoutError):
            if not player.complaint:
                raise
            player.fail(player.complaint)
    return player.played


class _Player:
    def __init__(self, book: Book, played: Played) -> None:
        self.played, self._place, self._book = played, played.place, book
        self.complaint = ""
        self.patience = asyncio.timeout(None)
        """Monty lets a script print on after `on_print` has raised, until its time is up. This cuts that short."""
        self._loop = asyncio.get_running_loop()
        self._unfinished_line = ""
        self._asides = self._readings = 0
        """Since the script was last handed a result."""

    async def go_on(self, at: sandbox.Snapshot) -> None:
        while not isinstance(at, monty.MontyComplete):
            if isinstance(at, monty.AsyncFunctionSnapshot):
                at = await self._answer(at)
            elif isinstance(at, monty.AsyncNameLookupSnapshot):
                at = await at.resume()
            elif result := await self._next_result(at.pending_call_ids):
                at = await at.resume(result)
            else:
                self._end_line()
                self.played.dump = at.dump()
                return
        self._end_line()
        text = at.output if isinstance(at.output, str) else "" if at.output is None else _as_json(at.output)
        self._keep_within(len(text), _MOST_CHARACTERS, "characters in its result")
        self.played.ending = Ending(text=clean(text))

    def fail(self, why: str) -> None:
        self._end_line()
        self.played.ending = Ending(text=clean(why[:_MOST_CHARACTERS]), is_failure=True)

    def on_print(self, _stream: str, text: str) -> None:
        *lines, self._unfinished_line = (self._unfinished_line[:_LINE_CHARACTERS] + text).split("\n")
        try:
            for line in lines:
                self._say(line)
        except _OverALimit:
            self._loop.call_soon_threadsafe(self._lose_patience)
            raise

    def _lose_patience(self) -> None:
        with suppress(RuntimeError):  # The script has ended already.
            self.patience.reschedule(0)

    async def _answer(self, at: monty.AsyncFunctionSnapshot) -> sandbox.Snapshot:
        self._asides += 1
        self._keep_within(self._asides, _MOST_ASIDES, "requests without waiting for a call")
        asked = sandbox.of_the_prelude(str(at.function_name))
        try:
            if asked == "request":
                self._place.wanted[at.call_id] = self._named(*at.args)
                return await at.resume({"future": ...})
            if asked == "report":
                self._report(*at.args, **at.kwargs)
                return await at.resume({"return_value": None})
            if asked == "strand":
                return await at.resume({"return_value": self._strand(*at.args)})
            if asked == "gist":
                return await at.resume({"return_value": gist(str(at.args[0]), 300)})
        except (TypeError, ValueError) as error:
            return await at.resume({"exception": TypeError(f"The call's arguments cannot be used: {error}")})
        if at.function_name in _CLOCKS:
            return await at.resume({"return_value": await self._clock(at.function_name, at.args)})
        if at.is_os_function:
            return await at.resume_not_handled()
        return await at.resume({"exception": NameError(f"name {at.function_name!r} is not defined")})

    def _named(self, function: str, key: str | None, given: dict[str, Any]) -> Wanted:
        if function not in FUNCTIONS:
            raise ValueError(f"there is no {function}")
        given = {name: value for name, value in given.items() if value is not None}
        text = json.dumps(given, allow_nan=False, ensure_ascii=False)
        if len(text) > _MOST_CHARACTERS:
            raise ValueError(f"they are over {_MOST_CHARACTERS:,} characters")
        arguments = clean_json(text)
        assert isinstance(arguments, dict)
        name, spot = self._place.names.call(function, arguments, key)
        self._place.calls += 1
        self._keep_within(self._place.calls, _MOST_CALLS, "calls")
        self._keep_within(len(self._place.wanted) + 1, _MOST_AT_ONCE, "calls at once. each() keeps to a limit")
        return Wanted(name=name, spot=spot, function=function, arguments=arguments, strand=self._place.names.here)

    def _strand(self, turn: str, *given: Any) -> str:
        """The script holds a fork as JSON, and gives it back."""
        names = self._place.names
        match turn, given:
            case "fork", [labels]:
                return names.fork(labels).model_dump_json()
            case "branch", [fork, label]:
                names.branch(Fork.model_validate_json(fork), label)
            case "join", [fork]:
                names.join(Fork.model_validate_json(fork))
        return names.here.name

    async def _next_result(self, pending: list[int]) -> dict[int, Any] | None:
        place = self._place
        place.wanted = {number: place.wanted[number] for number in sorted(pending)}
        await self._book.look_up(place.wanted.values())
        if (found := self._book.next_result(place.wanted.values())) is None:
            return None
        call, part = found
        number = next(number for number, wanted in place.wanted.items() if wanted is call)
        del place.wanted[number]
        place.names.hand(call.strand, self._book.stored(call), self._book.run)
        self._asides = self._readings = 0
        self.played.handed.append(call)
        self._count(call, part)
        if isinstance(part.state, ToolCompleted):
            value: JsonObject = {**part.state.metadata, "text": part.state.output}
            return {number: {"return_value": value}}
        return {number: {"exception": RuntimeError(error_of(part))}}

    def _count(self, call: Wanted, part: ToolPart) -> None:
        place, failure = self._place, "" if isinstance(part.state, ToolCompleted) else gist(error_of(part), 300)
        job = str(part.state.input.get("job"))
        if call.function == "land" and not failure:
            place.progress = place.progress.plus(landed=1)
        if (call.function == "agent" and len(place.first_jobs) < FIRST_JOBS) or (
            call.function == "land" and job in place.first_jobs
        ):
            place.first_jobs[job] = failure

    def _report(self, kind: str, label: str = "", why: str = "", count: int = 0) -> None:
        place = self._place
        if kind == "phase":
            place.progress = place.progress.model_copy(update={"phase": one_line(clean(label), 80)})
            self._say(f"== {place.progress.phase}")
        elif kind == "queued":
            place.progress = place.progress.plus(queued=int(count))
        elif kind == "begun":
            place.progress = place.progress.plus(queued=-1, running=1)
        elif kind in ("done", "failed"):
            now = place.progress = place.progress.plus(running=-1, **{kind: 1})
            ended, outcome = now.done + now.failed, f"failed: {one_line(why, 300)}" if kind == "failed" else "done"
            self._say(f"[{ended}/{ended + now.running + now.queued}] {one_line(label, 100)}: {outcome}")

    async def _clock(self, function: str, arguments: tuple[Any, ...]) -> object:
        self._readings += 1
        self._keep_within(self._readings, _MOST_READINGS, "looks at the clock without waiting for a call")
        seconds = await self._book.reading(self._place.names.reading(), time.time())
        moment = datetime.fromtimestamp(seconds, UTC)
        if function == "datetime.now":
            return moment.astimezone(arguments[0]) if arguments[0] else moment.replace(tzinfo=None)
        return moment.date() if function == "date.today" else seconds

    def _end_line(self) -> None:
        line, self._unfinished_line = self._unfinished_line, ""
        if line and not self.complaint:
            self._say(line)

    def _say(self, line: str) -> None:
        self._keep_within(self._place.said + 1, _MOST_LINES, "printed lines")
        self._place.said_characters += min(len(line), _LINE_CHARACTERS)
        self._keep_within(self._place.said_characters, _MOST_PRINTED, "printed characters")
        self._place.said += 1
        self.played.lines.append(clean(line[:_LINE_CHARACTERS]))

    def _keep_within(self, count: int, limit: int, what: str) -> None:
        if count > limit:
            self.complaint = f"The playbook is past its limit of {limit:,} {what}."
            raise _OverALimit(self.complaint)


def _as_json(value: object) -> str:
    def plain(other: object) -> object:
        if isinstance(other, monty.MontyClassProxy):
            return other.attributes
        return list(other) if isinstance(other, set | frozenset) else str(other)

    try:
        return json.dumps(value, default=plain, ensure_ascii=False)
    except (TypeError, ValueError):  # A key that JSON has no form for.
        return json.dumps(repr(value), ensure_ascii=False)
