"""JSON with comments and trailing commas. No library for it tells the line of a key, which every rule needs."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from outlast.base.errors import ConfigError
from outlast.base.text import clean
from outlast.config.syntax.located import Table

_STRING = r'"(?:[^"\\\n]|\\.)*+"'
_COMMENT_OR_BARE_REFERENCE = re.compile(rf"{_STRING}|//[^\n]*|/\*(?s:.*?)(\*/|\Z)|\{{(?:env|file):[^{{}}\n]+\}}")
_TRAILING_COMMA = re.compile(rf"{_STRING}|(,)\s*+[\]}}]")
_KEY = re.compile(rf"{_STRING}(\s*+:)?")
_ADVICE = {
    "Expecting ',' delimiter": "a comma or a closing bracket is missing before this",
    "Expecting property name enclosed in double quotes": "a key in double quotes or a closing brace is expected here",
    "Invalid \\escape": "a backslash in a string must be doubled",
    "Invalid control character at": "a string is not closed on this line",
    "Extra data": "there is more after the closing brace",
}


class _Pairs(tuple[tuple[str, Any], ...]):
    pass


def parse(text: str, source: str, warn: Callable[[str], None]) -> Table:
    """An error gives the place and never the text, which may hold a key."""
    plain = _COMMENT_OR_BARE_REFERENCE.sub(_as_json, text.replace("\t", " "))
    plain = _TRAILING_COMMA.sub(lambda found: " " + found[0][1:] if found[1] else found[0], plain)
    try:
        value = json.loads(plain.rstrip() or "{}", object_pairs_hook=_Pairs, parse_constant=str)
        table = _locate(value, _key_lines(plain), source, warn)
    except json.JSONDecodeError as error:
        problem = _ADVICE.get(error.msg, error.msg.removesuffix(" at").lower())
        raise ConfigError(f"{source}:{error.lineno}:{error.colno}: not valid JSON: {problem}.") from None
    except (RecursionError, ValueError):
        raise ConfigError(f"{source}:1: it is nested too deeply, or has a number that is too long.") from None
    if not isinstance(table, Table):
        raise ConfigError(f"{source}:1: the configuration must be one object, in braces.")
    return table


def _as_json(found: re.Match[str]) -> str:
    """A comment becomes blanks, so that lines and columns stay. One that is never closed stays, as an error."""
    if found[0].startswith("{"):
        return json.dumps(found[0])
    return found[0] if found[0].startswith('"') or found[1] == "" else re.sub(r"[^\n]", " ", found[0])


def _key_lines(plain: str) -> Iterator[int]:
    line, position = 1, 0
    for found in _KEY.finditer(plain):
        if found[1]:
            line, position = line + plain.count("\n", position, found.start()), found.start()
            yield line


def _locate(value: object, lines: Iterator[int], source: str, warn: Callable[[str], None]) -> object:
    if isinstance(value, list):
        return [_locate(item, lines, source, warn) for item in value]
    if not isinstance(value, _Pairs):
        return clean(value) if isinstance(value, str) else value
    table = Table(source)
    for key, item in value:
        line = next(lines)
        if key in table:
            warn(f'{table.where(key)}: "{key}" is given again on line {line}, and only that one counts.')
        table.put(clean(key), _locate(item, lines, source, warn), line)
    table.line = min(table.lines.values(), default=1)
    return table
