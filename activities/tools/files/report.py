"""What the model is shown of a file that it has changed: the new lines, and a syntax error that it brought in."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from outlast.activities.tools.base import CallContext
from outlast.activities.tools.files import syntax
from outlast.activities.tools.files.comparing import Comparison
from outlast.activities.tools.files.document import split_lines, with_lf
from outlast.activities.tools.files.grammars import Fault
from outlast.base.text import one_line, shortened

_MOST_LINES = 60
"""For all the files of one call."""

_LEAST_LINES = 6
_AROUND = 2
_LINE_WIDTH = 200
_MOST_LINES_COMPARED = 5000


@dataclass(frozen=True)
class _Hunk:
    """Numbers of lines. Where there are none, the range is empty, and begins at the line that follows."""

    old: range
    new: range


def report(path: Path, before: bytes | None, after: bytes, context: CallContext, files: int) -> str:
    """A new file's lines are not repeated. `files` is how many the call has changed."""
    old, new = (with_lf((data or b"").decode("utf-8-sig", errors="replace")) for data in (before, after))
    lines, name = split_lines(new), context.workspace.display(path)
    hunks = _hunks(split_lines(old), lines)
    is_open = context.may_read(path)
    said = []
    if before and is_open and (shown := _numbered(lines, hunks, max(_LEAST_LINES, _MOST_LINES // files), context.mask)):
        said += [f"{name}:"] * (files > 1) + shown
    if fault := _introduced(path, old, new, hunks):
        number = max(1, min(_line_of(fault, hunks), len(lines)))
        said.append(f"This leaves a syntax error in {name}, near line {number}")
        said[-1] += f": {one_line(context.mask(fault.what), 200)}" if is_open else "."
        said += [line] if is_open and (line := _line(lines, number, context.mask)) not in said else []
    return "\n".join(said)


def _hunks(old: Sequence[str], new: Sequence[str]) -> list[_Hunk]:
    """The ends that they share are left out of the comparison, which is slow."""
    most = min(len(old), len(new))
    head = next((index for index in range(most) if old[index] != new[index]), most)
    tail = next((index for index in range(most - head) if old[~index] != new[~index]), most - head)
    old, new, first = old[head : len(old) - tail], new[head : len(new) - tail], head + 1
    if max(len(old), len(new)) > _MOST_LINES_COMPARED:
        others = set(old)
        spans = [(at, at + 1, at, at + 1) for at, line in enumerate(new) if line not in others]
    else:
        spans = [span[1:] for span in Comparison(old, new).get_opcodes() if span[0] != "equal"]
    return [_Hunk(range(first + a, first + b), range(first + c, first + d)) for a, b, c, d in spans]


def _numbered(lines: Sequence[str], hunks: Sequence[_Hunk], most: int, mask: Callable[[str], str]) -> list[str]:
    def near(around: int) -> list[int]:
        spans = (range(hunk.new.start - around, max(hunk.new.stop + around, hunk.new.start + 1)) for hunk in hunks)
        return sorted({number for span in spans for number in span if 0 < number <= len(lines)})

    numbers = near(_AROUND) if len(near(_AROUND)) <= most else near(0)
    shown: list[str] = []
    for index, number in enumerate(numbers[:most]):
        shown += ["…"] * (index > 0 and number > numbers[index - 1] + 1) + [_line(lines, number, mask)]
    if rest := numbers[most:]:
        shown.append(f"[{len(rest):,} more changed lines, from line {rest[0]} to {rest[-1]}.]")
    return shown


def _line(lines: Sequence[str], number: int, mask: Callable[[str], str]) -> str:
    return f"{number}: " + shortened(mask(lines[number - 1].rstrip("\n")), _LINE_WIDTH)


def _introduced(path: Path, old: str, new: str, hunks: Sequence[_Hunk]) -> Fault | None:
    if not (faults := syntax.faults_in(new, path)):
        return None
    if not (earlier := syntax.faults_in(old, path)):
        changed = {number for hunk in hunks for number in _touched(hunk.new)}
        return next((fault for fault in faults if not changed.isdisjoint(_lines_of(fault))), faults[0])
    # One error can hide or move another, so only one in new lines counts, and only where there was none.
    faulty = {number for fault in earlier for number in _lines_of(fault)}
    sound = {number for hunk in hunks if faulty.isdisjoint(_touched(hunk.old)) for number in hunk.new}
    old_lines, new_lines = old.split("\n"), new.split("\n")
    known = {old_lines[fault.first - 1].strip() for fault in earlier if fault.first <= len(old_lines)}
    fresh = (fault for fault in faults if "".join(new_lines[fault.first - 1 : fault.first]).strip() not in known)
    return next((fault for fault in fresh if fault.first in sound), None)


def _lines_of(fault: Fault) -> range:
    return range(fault.first, fault.last + 1)


def _touched(lines: range) -> range:
    return range(lines.start - 1, lines.stop + 1)


def _line_of(fault: Fault, hunks: Sequence[_Hunk]) -> int:
    """A parser may give up on a long stretch. The cause is then where that was changed."""
    return next((hunk.new.start for hunk in hunks if fault.first <= hunk.new.start <= fault.last), fault.first)
