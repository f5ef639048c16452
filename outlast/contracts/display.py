"""Names and text that appear in Temporal's web UI."""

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
