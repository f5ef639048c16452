"""Text from a forge and for one: who is heard, what of it is read, and how a comment is made once."""

import hashlib
import re
import time
from collections.abc import Iterable

from outlast.base.text import clean, middle_cut, one_line
from outlast.contracts.forge import ForgeKey, Repository
from outlast.forges.protocol import Comment, Forge

_MOST_BYTES = 60_000
_OUTSIDER_SECONDS = 600
_CODE = r"(?P<code>^ {0,3}(?P<fence>`{3,}|~{3,})[^`\n]*$.*?(?:^ {0,3}(?P=fence)|\Z)|`[^`\n]+`)"
_HIDDEN = re.compile(rf"{_CODE}|<!--.*?(?:-->|\Z)|^ {{0,3}}\[(?://|comment)\]: [^\n]*", re.DOTALL | re.MULTILINE)
_UNPRINTED = re.compile("[\u200b\u202a-\u202e\u2060-\u2069\ufeff\U000e0000-\U000e007f]")
_MENTION = re.compile(rf"{_CODE}|(?<![\w/])@(?=\w)", re.DOTALL | re.MULTILINE)
_COMMAND = re.compile(
    r"^[ \t]*(?=/[\w-]+(?:\s|$))|\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?)(?=:?\s+\S*(?:#|/issues/|\bGH-)\d)"
    r"|\[(?=(?:(?:skip|no) (?:ci|actions)|(?:ci|actions) skip)\])|\bskip-checks(?=:\s*true)",
    re.I | re.M,
)
_MARKER = re.compile(r"^<!-- outlast (\w+) -->\s*\Z", re.MULTILINE)
_CLOSES = re.compile(r"Closes #(\d+)\.")
_JOINER = "\u2060"

_outsiders: dict[tuple[Repository, str], float] = {}


def printing(text: str) -> str:
    return _UNPRINTED.sub("", clean(text))


def visible(markdown: str) -> str:
    """Without the usual ways to hide text from the person who read it on the forge."""
    return _HIDDEN.sub(lambda found: found["code"] or "", printing(markdown).replace("\r\n", "\n")).strip()


def inert(markdown: str) -> str:
    """It looks the same, but mentions nobody, closes no issue, and is no command to a bot or to CI."""
    quiet = _MENTION.sub(lambda found: found["code"] or f"@{_JOINER}", middle_cut(markdown, _MOST_BYTES))
    return _COMMAND.sub(lambda found: found[0] + _JOINER, quiet)


def description(markdown: str, closes: int | None) -> str:
    """A pull request's. Merging it closes that issue, and no other."""
    return f"Closes #{closes}.\n\n" * bool(closes) + inert(markdown)


def closed_by(body: str) -> int | None:
    """The issue that a `description` names."""
    return int(found[1]) if (found := _CLOSES.match(body)) else None


def place(comment: Comment) -> str:
    return comment.path + (f":{comment.line}" if comment.line else "")


async def heard(forge: Forge, key: ForgeKey, comments: Iterable[Comment]) -> list[Comment]:
    """Those of people who may write. Ours are told by their marker, since the token may be a reviewer's own."""
    others, now = [item for item in comments if item.author and not _MARKER.search(item.body)], time.monotonic()
    writers = set()
    for author in {item.author for item in others}:
        if _outsiders.get((key.repository, author), now) > now:
            continue
        if await forge.may_write(author):
            writers.add(author)
        else:  # Or a crowd of them would use up the rate limit.
            _outsiders[key.repository, author] = now + _OUTSIDER_SECONDS
    return [item for item in others if item.author in writers]


async def say_once(forge: Forge, number: int, name: str, text: str, answers_id: str = "") -> None:
    """A second try under the same `name` finds the first one's marker, and posts nothing."""
    mark = hashlib.sha256(name.encode()).hexdigest()[:20]
    said = [*await forge.comments(number), *(await forge.reviews(number) if answers_id else ())]
    if any((found := _MARKER.search(item.body)) and found[1] == mark for item in said):
        return
    asked = next((item for item in said if item.id == answers_id), None)
    if asked and not asked.thread:
        text = f"> {place(asked)}{': ' * bool(asked.path)}{one_line(visible(asked.body), 200)}\n\n{text}"
    await forge.comment(number, f"{inert(text)}\n\n<!-- outlast {mark} -->", asked)
