"""difflib's comparison of lines, kept quick where changes are many."""

import difflib
from collections.abc import Iterator, Sequence

_EXACT_LINES = 100_000
_WINDOW = 50


class Comparison(difflib.SequenceMatcher[str]):
    """difflib goes through all that is left to find each next match, which takes quadratic time.

    So once it has looked at `_EXACT_LINES`, a match near the middle will do in place of the longest.
    """

    def __init__(self, old: Sequence[str], new: Sequence[str]) -> None:
        super().__init__(None, old, new)
        self._looked_at = 0

    def find_longest_match(
        self, alo: int = 0, ahi: int | None = None, blo: int = 0, bhi: int | None = None
    ) -> difflib.Match:
        assert ahi is not None
        self._looked_at += ahi - alo
        if self._looked_at > _EXACT_LINES and ahi - alo > _WINDOW:
            for start in sorted(range(alo, ahi, _WINDOW), key=lambda at: abs(2 * at + _WINDOW - alo - ahi)):
                if (match := super().find_longest_match(start, min(start + _WINDOW, ahi), blo, bhi)).size:
                    return match
        return super().find_longest_match(alo, ahi, blo, bhi)


def unified(old: Sequence[str], new: Sequence[str], name: str) -> Iterator[str]:
    """As `difflib.unified_diff`, which takes no other comparison."""
    for number, group in enumerate(Comparison(old, new).get_grouped_opcodes()):
        yield from () if number else (f"--- {name}\n", f"+++ {name}\n")
        yield f"@@ -{_span(group[0][1], group[-1][2])} +{_span(group[0][3], group[-1][4])} @@\n"
        for verb, old_start, old_stop, new_start, new_stop in group:
            yield from ((" " if verb == "equal" else "-") + line for line in old[old_start:old_stop])
            yield from () if verb == "equal" else (f"+{line}" for line in new[new_start:new_stop])


def _span(start: int, stop: int) -> str:
    return str(stop) if stop - start == 1 else f"{start + (stop > start)},{stop - start}"
