"""One job at a glance: what `show` prints."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

from rich.console import Group, RenderableType
from rich.table import Column, Table
from rich.text import Text

from outlast.base.ids import now_ms
from outlast.base.text import one_line, shortened
from outlast.clients.cli.output import calls, recap, requests
from outlast.clients.cli.output.sessions import SHORT_ID, STATE_STYLES, by_urgency, counted, folded, short_folder
from outlast.clients.cli.output.terminal import styled
from outlast.clients.sdk import Job, Outlast, PendingRequest, SessionInfo
from outlast.contracts.display import dollars, local_time, span
from outlast.contracts.reasons import Why
from outlast.contracts.sleep import Sleep
from outlast.contracts.transcript import JsonObject
from outlast.services.glancing import Glance, Limit

_MOST_LISTED = 10
_ANSWER_LINES = 12
_MOST_REQUESTS = 3
_AT_A_LINE = re.compile(r".+, line \d+: ")


@dataclass(frozen=True)
class Overview:
    info: SessionInfo
    """With its recap."""
    glance: Glance
    below: list[SessionInfo]
    pending: list[PendingRequest]
    text: str

    @classmethod
    async def of(cls, outlast: Outlast, job: Job) -> Self:
        info, *below = await outlast.live.subtree(job.id)
        info = info.model_copy(update={"recap": await job.recap()})
        return cls(info, await outlast.live.glance(job.id), below, await job.pending(), await job.text())

    def as_json(self) -> JsonObject:
        return {
            **self.info.model_dump(mode="json"),
            **self.glance.model_dump(mode="json"),
            "text": self.text,
            "requests": [request.model_dump(mode="json") for request in self.pending],
            "children": [info.model_dump(mode="json") for info in self.below if info.parent_id == self.info.id],
        }

    def __rich__(self) -> RenderableType:
        info = self.info
        facts = Table.grid(Column(style="dim", no_wrap=True), Column(overflow="fold"), padding=(0, 2, 0, 0))
        for label, lines in self._facts():
            if lines:
                facts.add_row(label, Text("\n").join(styled(line) if isinstance(line, str) else line for line in lines))
        heading = [styled((info.state, STATE_STYLES[info.state]), "  ", (info.title, "bold"))]
        is_told_below = self.pending or info.reason_code == Why.SLEEPING
        heading += [styled(line) for line in ("" if is_told_below else info.reason, info.notice) if line]
        # The todos are among the facts.
        closing = (
            list(recap.lines(info.recap.model_copy(update={"open_todos": ()}), info))
            if info.recap and info.steps
            else []
        )
        for request in self.pending[:_MOST_REQUESTS]:
            closing += [Text(), requests.described(request), requests.commands(request)]
        if len(self.pending) > _MOST_REQUESTS:
            closing.append(styled(f"`outlast pending` lists {len(self.pending) - _MOST_REQUESTS:,} more."))
        closing += next_steps(info)
        return Group(*heading, Text(), facts, *([Text(), *closing] if closing else []))

    def _facts(self) -> Iterator[tuple[str, Sequence[str | Text]]]:
        info, glance = self.info, self.glance
        yield "Id", [info.id]
        yield "Part of", [info.parent_id] if info.parent_id else []
        yield "Folder", [short_folder(glance.folder)]
        yield "Branch", [f"{info.branch}, in {short_folder(info.directory)}"] if info.branch else []
        yield "Pull request", [info.pull_request] if info.pull_request else []
        yield "Host", [info.host] if info.host else []
        yield "Agent", [] if info.progress else [f"{info.agent} · {str(info.model).strip('/')}"]
        yield "Time", [f"began {local_time(info.time.created)} · last changed {_ago(info.time.updated)} ago"]
        own = [] if info.progress else [counted(info.steps, "step"), f"{info.tokens.count():,} tokens"]
        yield "Used", [" · ".join([*own, dollars(info.total_cost, info.total_unpriced)])]
        yield "Limits", [" · ".join(map(limit_in_words, glance.limits))] if glance.limits else []
        yield "Check", [glance.until] if glance.until else []
        yield "Protected", [", ".join(glance.protect)] if glance.protect else []
        yield "Progress", [bar] if info.progress and (bar := progress_bar(info)) else []
        yield "Sleeps", _some([sleep_in_words(*pair) for pair in sleeps_of(info, self.below)])
        yield "Queued", _some([one_line(text, 200) for text in glance.queued])
        yield "Todos", [calls.todo_line(todo) for todo in info.todos]
        members = self._members()
        summary = folded(info, self.below) if len(members) > _MOST_LISTED and not info.progress else []
        yield "Jobs" if info.progress else "Subagents", [*summary, *_some(members)]
        said = [shortened(line, 400) for line in self.text.strip().splitlines()]
        yield "Answer" if info.state == "done" else "Last said", _some(said, _ANSWER_LINES)

    def _members(self) -> list[Text]:
        """One that is done, but whose work was not taken, comes before the others that are done."""
        apart = {one.id for one in self.info.recap.subagents if one.unmerged} if self.info.recap else set()
        note = "not landed" if self.info.progress else "not merged"
        ordered = by_urgency(sorted(self.below, key=lambda member: member.id not in apart))
        return [_member(member, note if member.id in apart and member.state == "done" else "") for member in ordered]


def next_steps(info: SessionInfo) -> Iterator[Text]:
    """The commands that go on from here."""
    if info.state == "running":
        yield styled("To watch: ", (f"outlast attach {info.id}", "cyan"))
    if info.repo and info.state == "done":
        yield styled("The patch: ", (f"outlast diff {info.id}", "cyan"))
    if info.branch and info.has_ended and info.steps:
        yield _about_the_branch(info)
    if info.progress and info.state in ("failed", "aborted"):
        yield styled("To try again only what failed: ", (f"outlast resume {info.id} --attach", "cyan"))
    if info.progress and info.state == "failed" and _AT_A_LINE.match(info.reason):
        yield styled("To go on with a mended script: ", (f"outlast play FILE -s {info.id}", "cyan"))
    if info.state == "suspended" and not info.pending and not info.direct:
        higher = f" --{info.reason_code.replace('_', '-')} MORE" if info.reason_code.startswith("max_") else ""
        yield styled("To go on: ", (f"outlast resume {info.id}{higher} --attach", "cyan"))


def _about_the_branch(info: SessionInfo) -> Text:
    """Merging is advised only for work that was finished, and so has passed any check."""
    merge = (f"outlast merge {info.id}", "cyan")
    if info.state == "done" and info.recap and info.recap.undone:
        redo = (f"outlast redo {info.id}", "cyan")
        return styled("To take back the undo: ", redo, f"\nOr, to merge what is left on {info.branch}: ", merge)
    if info.state == "done":
        return styled(f"The work is in the worktree of {info.branch}. To merge it: ", merge)
    if info.progress and info.progress.landed and not (info.recap and info.recap.check):
        return styled(f"What has landed is on {info.branch}. To merge it: ", merge)
    return styled(
        f"Any unfinished work is in the worktree of {info.branch}. To look at it: ", (f"outlast diff {info.id}", "cyan")
    )


def progress_bar(info: SessionInfo, *more: str) -> Text:
    assert info.progress is not None
    now, cells = info.progress, 20
    ended, left = now.done + now.failed, now.queued + now.running
    full = cells * ended // (ended + left) if ended + left else 0
    bar = [("━" * full, "green"), ("─" * (cells - full) + " ", "dim")] if ended + left else []
    return styled(*bar, " · ".join(filter(None, [now.phase, *now.in_words(info.state), *more])))


def amount(name: str, number: float) -> str:
    """Of the limit with this name."""
    if name == Why.MAX_COST:
        return dollars(number, False)
    return _about(number) if name == Why.MAX_TIME else counted(round(number), name.removeprefix("max_")[:-1])


def limit_in_words(limit: Limit) -> str:
    used = amount(limit.name, limit.used) if limit.name in (Why.MAX_COST, Why.MAX_TIME) else f"{limit.used:,.0f}"
    return f"{used} of {amount(limit.name, limit.limit)}"


def sleeps_of(info: SessionInfo, below: Sequence[SessionInfo]) -> list[tuple[Sleep, str]]:
    """Each with the title of the subagent or the job whose it is, unless it is the session's own."""
    return [(sleep, "" if one is info else one.title) for one in (info, *below) for sleep in one.sleeps]


def sleep_in_words(sleep: Sleep, whose: str) -> str:
    facts = [f"{one_line(whose, 40)}: {sleep.what}" if whose else sleep.what, f"{_ago(sleep.since)} so far"]
    if sleep.next_look is not None:
        seconds = round((sleep.next_look - now_ms()) / 1000)
        facts.append(f"next look in {_about(seconds)}" if seconds > 0 else "the next look is due")
    return " · ".join(facts)


def _ago(milliseconds: int) -> str:
    return _about(max(0, now_ms() - milliseconds) / 1000)


def _about(seconds: float) -> str:
    step = 1 if seconds < 120 else 60 if seconds < 7200 else 360 if seconds < 172_800 else 8640
    return span(round(seconds / step) * step)


def _member(info: SessionInfo, note: str) -> Text:
    why = f"  {one_line(info.reason, 100)}" if info.reason and info.state in ("failed", "aborted", "suspended") else ""
    pull = f"  {info.pull_request}" if info.pull_request else ""
    state = (f"{info.state:<9}", STATE_STYLES[info.state])
    return styled(
        (info.id[:SHORT_ID], "dim"), " ", state, " ", info.title, (why + pull, "dim"), (note and f"  {note}", "yellow")
    )


def _some(lines: Sequence[str | Text], most: int = _MOST_LISTED) -> list[str | Text]:
    return [*lines[:most], *[styled((f"… and {len(lines) - most:,} more", "dim"))] * (len(lines) > most)]
