"""The list of jobs."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path

from rich.table import Column, Table
from rich.text import Text

from outlast.clients.cli.output.terminal import out, styled
from outlast.clients.sdk import Restored, SessionInfo, Stats
from outlast.contracts.display import dollars
from outlast.services.finding import Found

STATE_STYLES = {
    "running": "cyan",
    "waiting": "bold yellow",
    "suspended": "yellow",
    "done": "green",
    "failed": "red",
    "aborted": "red",
}
SHORT_ID = 12
_ROOMY = 110


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def short_folder(folder: str, width: int | None = None) -> str:
    """Its end tells it from others, so the start is what is cut."""
    if Path(folder).is_relative_to(Path.home()):
        folder = str("~" / Path(folder).relative_to(Path.home()))
    if width is None or len(folder) <= width:
        return folder
    _, slash, rest = folder[1 - width :].partition("/")
    return f"…/{rest}" if slash else f"…{folder[1 - width :]}"


def short_time(milliseconds: int) -> str:
    then, now = datetime.fromtimestamp(milliseconds / 1000), datetime.now()
    return f"{then:%H:%M}" if then.date() == now.date() else f"{then:%b %d}" if then.year == now.year else f"{then:%Y}"


def by_urgency(sessions: Sequence[SessionInfo]) -> list[SessionInfo]:
    """Many that are done would bury the few that need a look."""
    order = ("waiting", "suspended", "failed", "running", "aborted", "done")
    return sorted(sessions, key=lambda info: order.index(info.state))


def folded(root: SessionInfo, below: Sequence[SessionInfo]) -> list[str]:
    """What is under a root, in a few words."""
    if root.progress and (counts := root.progress.in_words(root.state)):
        return counts
    states = Counter(info.state for info in by_urgency(below) if info.state != "done")
    apart = ", ".join(f"{count:,} {state}" for state, count in states.items())
    whole = counted(len(below), "job" if root.progress else "subagent")
    return [f"{whole} ({apart})" if apart else whole] if below else []


def session_table(found: Found, *, unfolded: bool) -> Table:
    children: defaultdict[str | None, list[SessionInfo]] = defaultdict(list)
    for info in found.sessions:
        children[info.parent_id].append(info)

    def branch(parent: SessionInfo, indent: str) -> Iterator[tuple[str, SessionInfo]]:
        for child in children[parent.id]:
            last = child is children[parent.id][-1]
            yield indent + ("└ " if last else "├ "), child
            yield from branch(child, indent + ("  " if last else "│ "))

    is_roomy = out.width >= _ROOMY
    columns = [Column(name, no_wrap=True) for name in ("ID", "STATE", "UPDATED")]
    columns += [Column(name, no_wrap=True, justify="right") for name in (*["STEPS"] * is_roomy, "COST")]
    columns += [Column("FOLDER", no_wrap=True), Column("TITLE", overflow="fold")]
    table = Table(*columns, box=None, pad_edge=False, padding=(0, 1 if is_roomy else 0, 0, 1), header_style="dim")
    for root in children[None]:
        below = list(branch(root, ""))
        folder = short_folder(found.folders[root.id], out.width // (5 if is_roomy else 6))
        for lines, info in [("", root), *(below if unfolded else ())]:
            table.add_row(
                info.id[:SHORT_ID],
                styled((info.state, STATE_STYLES[info.state])),
                short_time(info.time.updated),
                *[str(info.steps)] * is_roomy,
                dollars(info.total_cost, info.total_unpriced),
                styled("" if lines else folder),
                _title(info, lines, folded(info, [] if unfolded else [member for _, member in below])),
            )
    return table


def _title(info: SessionInfo, lines: str, facts: Sequence[str]) -> Text:
    phase = info.progress.phase if info.progress and not info.has_ended else ""
    apart = "not merged" if info.branch and info.state == "done" and not (info.parent_id or info.pull_request) else ""
    reason = "" if info.has_ended else info.reason
    notes = [reason, info.pull_request if info.pull_request and info.pull_request not in reason else ""]
    return styled(
        (lines, "dim"),
        info.title,
        ("".join(f" · {fact}" for fact in (phase, *facts, apart) if fact), "dim"),
        ("".join(f"\n{note}" for note in notes if note), "dim"),
    )


def show_stats(stats: Stats) -> None:
    tokens = f"{stats.tokens.count():,} tokens ({stats.tokens.cache.read:,} cached)"
    total = dollars(stats.cost, bool(stats.unpriced_models))
    out.print(f"{stats.sessions:,} sessions · {stats.steps:,} steps · {tokens} · {total}")
    tables: dict[tuple[str, ...], Sequence[tuple[object, ...]]] = {
        ("MODEL", "COST"): [
            (name, dollars(cost, name in stats.unpriced_models)) for name, cost in stats.cost_by_model.items()
        ],
        ("TOOL", "CALLS", "FAILED"): [(name, item.calls, item.failures) for name, item in stats.tools.items()],
        ("SKILL", "USES"): list(stats.skills.items()),
    }
    for (subject, *headings), rows in tables.items():
        numbers = (Column(heading, justify="right") for heading in headings)
        table = Table(subject, *numbers, box=None, pad_edge=False, header_style="dim")
        for row in rows:
            table.add_row(*(styled(str(cell)) for cell in row))
        if rows:
            out.print("", table)


def restored_lines(restored: Restored, verb: str) -> list[str]:
    """What an undo or a redo did."""
    files = ", ".join(restored.files) or ("no file" if restored.left or restored.notes else "there were none")
    left = [f"Left as they are: {', '.join(restored.left)}."] if restored.left else []
    return [f"{verb} the changes from step {restored.from_step} on: {files}.", *left, *restored.notes]
