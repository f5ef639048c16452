"""Finding the text that an edit means. Only whitespace may differ: anything else could be the wrong place."""

import difflib
import re
from collections.abc import Callable, Sequence

from outlast.activities.tools.base import ToolError
from outlast.activities.tools.files.document import Document, split_lines, with_lf
from outlast.activities.tools.files.read import FILE_BYTES

_MOST_NAMED = 10
_MOST_PLACES = 1_000_000


def replace(document: Document, old: str, new: str, *, everywhere: bool) -> tuple[str, int]:
    """The new text, and how many places changed."""
    text, old, new = document.text, with_lf(old), with_lf(new)
    if old == new:
        raise ToolError("oldString and newString are the same, line endings aside. Nothing was changed.")
    places = _exact(text, old, new, everywhere) or _loose(text, old, new, everywhere)
    if not places:
        raise ToolError(f"oldString is not in the file.{closest(split_lines(text), old.split(chr(10)))}")
    if len(places) > 1 and not everywhere:
        lines = ", ".join(str(text.count("\n", 0, start) + 1) for start, _, _ in places)
        raise ToolError(f"oldString matches in several places (lines {lines}). Add context, or set replaceAll.")
    pieces, position, count, newline = [], 0, 0, document.newline
    for start, end, replacement in places:
        if start >= position:
            matched = text[start:end]
            ending = newline if "\n" not in matched else "\r\n" if "\r\n" in matched else "\n"
            pieces += [text[position:start], replacement.replace("\n", ending)]
            position, count = end, count + 1
    return "".join([*pieces, text[position:]]), count


def _exact(text: str, old: str, new: str, everywhere: bool) -> list[tuple[int, int, str]]:
    """Matches may overlap, and then they are ambiguous too."""
    pattern = re.compile(r"(?:\r\n|(?<!\r)\n)".join(map(re.escape, old.split("\n"))))
    places: list[tuple[int, int, str]] = []
    position = 0
    while (everywhere or len(places) < _MOST_NAMED) and (found := pattern.search(text, position)):
        places.append((found.start(), found.end(), new))
        _refuse_excess(len(places) * everywhere, new)
        position = found.end() if everywhere else found.start() + 1
    return places


def _refuse_excess(places: int, new: str) -> None:
    """A short call could otherwise fill the memory."""
    if places > _MOST_PLACES or places * len(new) > FILE_BYTES:
        raise ToolError(
            f"That would change over {_MOST_PLACES:,} places, or write over {FILE_BYTES:,} bytes. "
            "Nothing was changed. Use a shell command."
        )


def _loose(text: str, old: str, new: str, everywhere: bool) -> list[tuple[int, int, str]]:
    if not old.strip():
        return []
    lines, wanted = split_lines(text), old.removesuffix("\n").split("\n")
    offsets = [0]
    for line in lines:
        offsets.append(offsets[-1] + len(line))
    places = []
    for index in find_lines(lines, wanted, squeezed):
        actual = lines[index : index + len(wanted)]
        if reindent := reindenter(wanted, actual):
            kept_ending = 0 if old.endswith("\n") else len(actual[-1]) - len(actual[-1].rstrip("\r\n"))
            replacement = "\n".join(map(reindent, new.split("\n")))
            places.append((offsets[index], offsets[index + len(wanted)] - kept_ending, replacement))
            _refuse_excess(len(places) * everywhere, new)
        if len(places) == _MOST_NAMED and not everywhere:
            break
    return places


def squeezed(line: str) -> str:
    return " ".join(line.split())


def find_lines(lines: Sequence[str], wanted: Sequence[str], key: Callable[[str], str]) -> list[int]:
    have, want = list(map(key, lines)), list(map(key, wanted))
    return [index for index, line in enumerate(have) if line == want[0] and have[index : index + len(want)] == want]


def reindenter(wanted: Sequence[str], actual: Sequence[str]) -> Callable[[str], str] | None:
    """Moves new lines from the model's indentation to the file's. None if the two nest differently."""
    pairs = {(_indent(ours), _indent(theirs)) for ours, theirs in zip(wanted, actual, strict=True) if ours.strip()}
    levels = dict(pairs)
    if len(levels) < len(pairs):
        return None
    if all(ours == theirs for ours, theirs in pairs):  # It may align with spaces after tabs.
        return lambda line: line

    def reindent(line: str) -> str:
        if not line.strip():
            return line
        indent, rest = _indent(line), line.lstrip(" \t")
        known = max((level for level in levels if indent.startswith(level)), key=len, default=min(levels, key=len))
        target = levels[known]
        # How many of the model's characters make one of the file's: four spaces to a tab, say.
        scale = len(known) // len(target) if known and target and known[0] != target[0] else 1
        shift = (len(indent) - len(known)) // max(scale, 1)
        return (target + (target or indent)[-1:] * shift if shift >= 0 else target[:shift]) + rest

    return reindent


def closest(lines: Sequence[str], wanted: Sequence[str]) -> str:
    """A hint: the place where the most lines agree, or where one is most alike."""
    have, want = [squeezed(line)[:300] for line in lines[:20_000]], [squeezed(line)[:300] for line in wanted[:200]]
    position = {line: index for index, line in enumerate(want) if len(line) > 3}
    starts = [index - position[line] for index, line in enumerate(have) if line in position][:500]
    if not starts and (alike := difflib.get_close_matches(max(want, key=len), have[:3000], n=1)):
        starts = [have.index(alike[0]) - want.index(max(want, key=len))]
    if not starts:
        return " Read the file again."
    start = max(0, max(starts, key=starts.count))
    shown = enumerate(lines[start : start + min(len(wanted), 20)], start + 1)
    return " The closest text is:\n" + "\n".join(f"{number}: {line.rstrip()[:300]}" for number, line in shown)


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]
