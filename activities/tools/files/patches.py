"""The `*** Begin Patch` format."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from outlast.activities.tools.base import ToolError
from outlast.activities.tools.files.document import Document, split_lines, with_lf
from outlast.activities.tools.files.matching import closest, find_lines, reindenter, squeezed

_HEADER = re.compile(r"\*\*\* (Add|Update|Delete) File: *(\S.*?)\s*")
_ENVELOPE = re.compile(r"^[ \t]*\*\*\* Begin Patch[ \t]*\n(.*?)^\*\*\* End Patch", re.DOTALL | re.MULTILINE)
_LINE_NUMBERS = re.compile(r"^ *-\d+(,\d+)? \+\d+(,\d+)? @@")


@dataclass
class Hunk:
    anchors: list[str] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)
    """Each starts with a space, a minus or a plus."""
    at_end: bool = False


@dataclass
class FilePatch:
    action: str
    path: str
    move_to: str = ""
    hunks: list[Hunk] = field(default_factory=lambda: [Hunk()])

    @property
    def added_text(self) -> str:
        return "".join(f"{line[1:]}\n" for hunk in self.hunks for line in hunk.lines)


def parse(text: str) -> list[FilePatch]:
    envelope = _ENVELOPE.search(with_lf(text))
    if not envelope:
        raise ToolError("A patch begins with the line `*** Begin Patch` and ends with the line `*** End Patch`.")
    patches: list[FilePatch] = []
    for section in re.split(r"\n(?=\*\*\* (?:Add|Update|Delete) File:)", envelope[1].strip("\n")):
        first, *body = section.rstrip("\n").split("\n")
        if not (header := _HEADER.fullmatch(first)):
            raise ToolError(f"Expected `*** Add File:`, `*** Update File:` or `*** Delete File:`, not {first[:80]!r}.")
        patches.append(FilePatch(header[1], header[2]))
        for line in body:
            _read_line(patches[-1], line)
    return patches


def _read_line(patch: FilePatch, line: str) -> None:
    hunk = patch.hunks[-1]
    if patch.action == "Add" and line[:1] in ("+", ""):
        hunk.lines.append(line)
    elif patch.action != "Update":
        raise ToolError(
            f"Unexpected line under `{patch.action} File: {patch.path}`: {line[:80]!r}. New lines start with +."
        )
    elif line.startswith("*** Move to:"):
        patch.move_to = line.partition(":")[2].strip()
    elif line.startswith("*** End of File"):
        hunk.at_end = True
    elif line.startswith("@@"):
        if hunk.lines:
            patch.hunks.append(hunk := Hunk())
        hunk.anchors += filter(None, [_LINE_NUMBERS.sub("", line[2:]).removeprefix(" ").rstrip()])
    elif line[:1] in (" ", "-", "+", ""):
        hunk.lines.append(line or " ")
    elif not line.startswith("\\ No newline"):
        raise ToolError(f"In {patch.path}, a line starts with neither a space, - nor +: {line[:80]!r}.")


def apply(document: Document, patch: FilePatch) -> str:
    """Context lines keep their own bytes, and the file its lack of a final newline."""
    unterminated = bool(document.text) and not document.text.endswith("\n")
    lines, position = split_lines(document.text + document.newline * unterminated), 0
    for hunk in filter(lambda hunk: hunk.lines, patch.hunks):
        before = [line[1:] for line in hunk.lines if line[0] != "+"]
        start = _locate(lines, position, hunk, before, patch.path)
        actual = lines[start : start + len(before)]
        reindent = reindenter(before, actual)
        if reindent is None:
            raise ToolError(f"A hunk's indentation does not fit {patch.path}.{closest(lines, before)}")
        originals, after = iter(actual), []
        for line in hunk.lines:
            if line[0] == "+":
                after.append(reindent(line[1:]) + document.newline)
            elif original := next(originals):
                after += [original] if line[0] == " " else []
        lines[start : start + len(before)] = after
        position = start + len(after)
    text = "".join(lines)
    return text.removesuffix(document.newline) if unterminated else text


def _locate(lines: list[str], position: int, hunk: Hunk, before: list[str], path: str) -> int:
    for depth, anchor in enumerate(hunk.anchors):
        if not (found := _best(_anchor_matches(lines, anchor), position)):
            raise ToolError(f"The line after @@ is not in {path}, or is out of order: {anchor.strip()[:200]!r}.")
        as_written = (index for index in found if lines[index].rstrip() == anchor)
        position = found[0] if depth else next(as_written, found[0])  # An inner one is the first inside the outer.
    if not before:
        return position + 1 if hunk.anchors and not hunk.at_end else len(lines)
    keys = (lambda line: line.rstrip("\r\n"), str.rstrip, squeezed)
    found = _best((find_lines(lines, before, key) for key in keys), position)
    if not found:
        raise ToolError(f"A hunk does not match {path}, or is out of order.{closest(lines, before)}")
    if len(found) > 1 and not (hunk.anchors or hunk.at_end):
        places = ", ".join(str(index + 1) for index in found[:10])
        raise ToolError(f"A hunk matches {path} in several places (lines {places}). Add context, or an @@ line.")
    return found[-1 if hunk.at_end else 0]


def _anchor_matches(lines: list[str], anchor: str) -> Iterator[list[int]]:
    """Models often leave out an anchor's indentation, or its end. It never stands for the start of a longer name."""
    yield find_lines(lines, [anchor], squeezed)
    start = re.compile(re.escape(squeezed(anchor)) + (r"(?![\w$?!-])" if re.search(r"\w$", anchor) else ""))
    yield [index for index, line in enumerate(lines) if start.match(squeezed(line))]


def _best(matches: Iterable[list[int]], position: int) -> list[int]:
    """Of the most exact kind that the file has, those from `position` on. A looser kind never stands in for them."""
    return [index for index in next(filter(None, matches), []) if index >= position]
