"""Names and text that appear in Temporal's web UI, and in the same way in our clients."""

import re

AGENT = "OutlastAgent"
STATE = "OutlastState"
PROJECT = "OutlastProject"
ROOT = "OutlastRoot"
SEARCH_ATTRIBUTES = (AGENT, STATE, PROJECT, ROOT)

_MARKUP = re.compile(r"[\\`*\[\]<>~]|(?<!\w)_|_(?!\w)|^#")


def plain(text: str) -> str:
    """The UI reads summaries and details as Markdown; this keeps a person's or a model's text as it is."""
    return _MARKUP.sub(r"\\\g<0>", text)


def dollars(cost: float, unpriced: bool) -> str:
    """`unpriced`: there were also calls whose price is not known."""
    known = f"${cost:,.2f}" if cost >= 1 or not cost else f"${max(cost, 0.0001):.4f}"
    return known if not unpriced else f"{known} + unknown" if cost else "cost unknown"
