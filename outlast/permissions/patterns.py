"""OpenCode's patterns: anchored, `*` for anything (slashes too), `?` for one character."""

import re
from fnmatch import fnmatchcase


def matches(pattern: str, text: str) -> bool:
    """A trailing ` *` also matches the bare command."""
    literal_brackets = pattern.replace("[", "[[]")
    return fnmatchcase(text, literal_brackets) or (pattern.endswith(" *") and fnmatchcase(text, literal_brackets[:-2]))


def covers(wide: str, narrow: str) -> bool:
    """Whether `wide` matches all that `narrow` does. It errs towards no."""
    examples = [narrow, narrow[:-2]] if narrow.endswith(" *") else [narrow]
    # No literal or `?` of `wide` may stand for a `*` of `narrow`, and these stand-ins see to that.
    return all(matches(wide, example.replace("*", "\0" * 64).replace("?", "\0")) for example in examples)


def is_catch_all(pattern: str) -> bool:
    return not pattern.strip("*")


def literal(text: str) -> str | None:
    """The pattern that matches only this text, if there is one."""
    return None if re.search(r"[*?]", text) else text
