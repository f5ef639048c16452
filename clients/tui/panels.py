"""The lines around the transcript."""

import re
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import PurePath

from rich.text import Text
from textual.widgets import Static

from outlast.base.text import one_line
from outlast.clients.cli.output import recap
from outlast.clients.cli.output.calls import todo_line
from outlast.clients.cli.output.glance import amount, limit_in_words, progress_bar, sleep_in_words, sleeps_of
from outlast.clients.cli.output.sessions import STATE_STYLES, by_urgency, counted, short_folder
from outlast.clients.cli.output.terminal import styled
from outlast.clients.sdk import SessionInfo
from outlast.clients.tui.seat import Seat
from outlast.clients.tui.shown import Shown
from outlast.contracts.display import dollars
from outlast.contracts.reasons import Why

_AGENT_NAMED = re.compile(r" \(@\S+ subagent\)$")
_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_MARKS = {"running": "●", "waiting": "?", "suspended": "‖", "done": "✓", "failed": "✗", "aborted": "✗"}
_LIMIT_NAMES = {"cost": Why.MAX_COST, "tokens": Why.MAX_TOKENS, "steps": Why.MAX_STEPS, "seconds": Why.MAX_TIME}
_MOST_CHILDREN = 14
_MOST_LINES = 3
_SIDE_CELLS = 32


def name_of(info: SessionInfo) -> str:
    """A subagent goes by its task."""
    return _AGENT_NAMED.sub("", info.title) if info.parent_id else info.title


class Panel(Static):
    """With no text, it takes no room."""

    _text: Text | None = None

    def put(self, text: Text) -> None:
        if text != self._text:
            self._text, self.display = text, bool(text)
            self.update(text)


def invitation(session: SessionInfo | None) -> str:
    if session and session.progress:
        return "A playbook takes no prompt. /jobs goes to one of its jobs."
    return "Steer the job" if session and not session.has_ended else "What should be done?"


def top(shown: Shown, directory: str, width: int) -> Text:
    left, folder = styled(("outlast", "bold")), PurePath(shown.glance.folder).name if shown.glance else directory
    if session := shown.session:
        above = f"{one_line(shown.tree[session.root_id].title, 24)} > " if session.parent_id else ""
        left = styled((session.state, STATE_STYLES[session.state]), "  ", (above, "dim"), (name_of(session), "bold"))
    right = styled((f"  {short_folder(folder, max(12, width // 4, width - left.cell_len - 2))}", "dim"))
    left.truncate(max(1, width - right.cell_len), overflow="ellipsis", pad=True)
    return left + right


def status(shown: Shown) -> Text:
    """What the job is at, or what keeps it."""
    if (session := shown.session) is None:
        return Text()
    lines = [bar] if session.progress and (bar := progress_bar(session)) else []
    if session.pull_request:
        lines.append(styled(("Pull request  ", "dim"), (session.pull_request, "cyan")))
    sleeps = sleeps_of(session, shown.below())
    lines += _few([styled(("◷ ", "cyan"), sleep_in_words(*pair)) for pair in sleeps])
    if shown.is_stalled:
        lines.append(styled(("The stack is down, so nothing is moving. /resume starts it.", "yellow")))
    elif session.state == "running" and session.reason_code != Why.SLEEPING:
        frame = _SPINNER[int(time.monotonic() * 5) % len(_SPINNER)]
        doing = one_line(session.reason, 300) or "Working"
        way = "esc twice aborts" if session.progress or session.parent_id else "esc interrupts"
        lines.append(styled((f"{frame} ", "cyan"), doing, (f" · {way}", "dim")))
    elif session.reason and session.state != "running" and not session.pending:
        lines.append(styled((one_line(session.reason, 500), "" if session.state == "done" else "yellow")))
    if session.notice:
        lines.append(styled((one_line(session.notice, 300), "yellow")))
    if shown.recap and session.has_ended:
        lines += recap.lines(shown.recap, session)
    if remedy := _remedy(session):
        lines.append(styled((remedy, "dim")))
    queued = shown.glance.queued if shown.glance else ()
    lines += _few([styled(("queued  ", "magenta"), one_line(text, 100)) for text in queued])
    return Text("\n").join(lines)


def _remedy(session: SessionInfo) -> str:
    if session.pending or session.state == "running":
        return ""
    if session.reason_code.startswith("max_"):
        return "/budget sets a higher limit, and the job goes on."
    if session.reason_code == Why.MODEL_FAILED:
        return "/resume tries again, /reload with the keys as they are now, and /model chooses another first."
    if session.state == "done":
        is_apart = session.branch and session.steps and not session.pull_request
        return (
            f"The work is in the worktree of {session.branch}. /diff shows it, and /merge brings it back."
            if is_apart
            else ""
        )
    return "/resume lets it go on." if session.progress else "Say what to do next, or /resume."


def _few(lines: list[Text]) -> list[Text]:
    more = len(lines) - _MOST_LINES
    return [*lines[:_MOST_LINES], *[styled((f"… and {more:,} more", "dim"))] * (more > 0)]


def terms(shown: Shown, seat: Seat) -> Text:
    """Those that the next prompt would run under."""
    session, glance = shown.session, shown.glance
    until = seat.until or (glance.until if glance and "until" not in seat.clears else None)
    limits = {limit.name: limit_in_words(limit) for limit in glance.limits} if glance else {}
    limits = {} if "budget" in seat.clears else limits
    for field, limit in seat.budget.model_dump(exclude_none=True).items():
        limits[_LIMIT_NAMES[field]] = amount(_LIMIT_NAMES[field], limit)
    facts = [
        f"check: {one_line(until, 50)}" if until else "",
        f"budget: {', '.join(limits.values())}" if limits else "",
        "in a worktree" if seat.worktree or (session and session.branch) else "",
        f"with the output of {counted(len(seat.outputs), 'command')}" if seat.outputs else "",
    ]
    return styled(" · ".join(filter(None, facts)))


def bottom(shown: Shown, agent: str, model: str, width: int, *, plans: bool) -> Text:
    session, others = shown.session, shown.others_waiting
    facts = [] if session and session.progress else [model]
    if session:
        facts.append(dollars(session.total_cost, session.total_unpriced))
    if session and not session.progress:
        window = session.context_window
        share = f" of {window:,} ({session.context_used / window:.0%})" if window else ""
        facts.append(f"context {session.context_used:,}{share}")
    lead = "playbook" if session and session.progress else agent
    waiting = f" · {counted(others, 'other job')} waiting (ctrl+s)" if others else ""
    line = styled((lead or "…", "bold magenta" if plans else "bold"), (waiting, "yellow"))
    for fact in (styled(f" · {fact}") for fact in (*facts, "/help") if fact):
        if line.cell_len + fact.cell_len <= width:  # Half a figure is worse than none.
            line += fact
    return line


def side(shown: Shown) -> Text:
    session, tree = shown.session, list(shown.tree.values())
    lines = []
    if session and len(tree) > 1:
        children: defaultdict[str | None, list[SessionInfo]] = defaultdict(list)
        for info in tree:
            children[info.parent_id].append(info)
        lines.append(styled(("JOBS" if tree[0].progress else "AGENTS", "bold"), ("  ctrl+←/→", "dim")))
        lines += _branch(session, children, None, 0)
        for line in lines:
            line.truncate(_SIDE_CELLS, overflow="ellipsis")
    if session and session.todos:
        lines += [*[Text()] * bool(lines), styled(("TODO", "bold")), *map(todo_line, session.todos)]
    return Text("\n").join(lines)


def _branch(
    shown: SessionInfo, children: dict[str | None, list[SessionInfo]], parent_id: str | None, depth: int
) -> Iterator[Text]:
    members = children[parent_id]
    kept = {shown.id, shown.parent_id, *(info.id for info in by_urgency(members)[:_MOST_CHILDREN])}
    for info in (info for info in members if info.id in kept):
        mark = ("◷" if info.sleeps else _MARKS[info.state], STATE_STYLES[info.state])
        yield styled(" " * depth, mark, " ", (name_of(info), "bold reverse" if info.id == shown.id else ""))
        yield from _branch(shown, children, info.id, depth + 1)
    if hidden := sum(info.id not in kept for info in members):
        yield styled((" " * depth + f"{hidden:,} more: /jobs", "dim"))
