"""Names and text that appear in Temporal's web UI, and in the same way in our clients."""

import re
from datetime import datetime

AGENT = "OutlastAgent"
STATE = "OutlastState"
PROJECT = "OutlastProject"
ROOT = "OutlastRoot"
SEARCH_ATTRIBUTES = (AGENT, STATE, PROJECT, ROOT)

_SUMMARY_BYTES = 200
_MARKUP = re.compile(r"[\\`*\[\]<>~]|(?<!\w)_|_(?!\w)|^#")


def plain(text: str) -> str:
    """The UI reads summaries and details as Markdown; this keeps a person's or a model's text as it is."""
    return _MARKUP.sub(r"\\\g<0>", text)


def summarised(text: str) -> str:
    """As Temporal takes the summary of a workflow, an activity or a timer: one line of at most 200 bytes."""
    line = plain(" ".join(text.split()))
    if len(line.encode()) <= _SUMMARY_BYTES:
        return line
    return line.encode()[: _SUMMARY_BYTES - len("…".encode())].decode(errors="ignore").rstrip("\\") + "…"


def dollars(cost: float, unpriced: bool) -> str:
    """`unpriced`: there were also calls whose price is not known."""
    known = f"${cost:,.2f}" if cost >= 1 or not cost else f"${max(cost, 0.0001):.4f}"
    return known if not unpriced else f"{known} + unknown" if cost else "cost unknown"


def local_time(milliseconds: int) -> str:
    return f"{datetime.fromtimestamp(milliseconds / 1000).astimezone():%b %d %H:%M:%S %Z}"


def span(seconds: float) -> str:
    size, unit = next(
        (pair for pair in ((86400, "days"), (3600, "h"), (60, "min")) if seconds >= 2 * pair[0]), (1, "s")
    )
    return f"{seconds / size:.3g} {unit}"


def not_merged(session_id: str, title: str, *, of_playbook: bool) -> str:
    if not of_playbook:
        return f"NOT merged: the work of its subagent {title}: outlast merge {session_id}"
    return (
        f"NOT merged: the work of its job {title}, which did not land and may fail the check. "
        f"Look first: outlast diff {session_id}; to take it all the same: outlast merge {session_id}"
    )
