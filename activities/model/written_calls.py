"""Tells a reply that meant to call a tool, and only wrote the call out, from an answer.

A server that lacks the right template for its model passes the model's own markup on as text.
"""

import re
from collections.abc import Collection, Iterator

# Each family's way of opening a call.
_MARKUP = (
    r"<(?:\w+:)?(?:tool_call>|tool_use>|function_calls?>|invoke name=|function=|function name=)"
    r"|\[TOOL_CALLS\]|\[TOOL_REQUEST\]|<\|(?:python_tag|tool_call\w*|channel\|>commentary to=)"
    r"|<\uff5c(?:tool.call|DSML)|to=functions\.|(?:print\()?default_api\.(?=\w+\()"
)
_NAME_IS = r"""\{\s{0,40}["'](?:name|tool|function)["']\s{0,9}:\s{0,9}["'](?:functions\.)?"""
_ARGUMENTS_ARE = r"""["']\s{0,9},\s{0,40}["'](?:arguments|parameters|args|input)["']"""
_QUOTED = re.compile(r"(?<!`)`[^`\n]{1,500}`(?!`)")
_FENCE = re.compile(r"^[ \t]{0,8}```\w*[ \t]{0,8}$", re.MULTILINE)
_CLOSINGS = (">", "]", ")", "}")
_END_CHARACTERS = 200_000


def is_in(text: str, tools: Collection[str], *, can_call: bool = False) -> bool:
    """`can_call`: the model has made real calls here. Then a call that it goes on after is taken for an example."""
    names = "|".join(map(re.escape, tools)) or r"\b\B"
    as_data = rf"\[?(?:{_NAME_IS}(?:{names}){_ARGUMENTS_ARE}|(?:{names})\((?:\w+=|\{{))|<(?:{names})>\s{{0,40}}<"
    marked = re.compile(rf"^[ \t]{{0,8}}(?:{_MARKUP})|(?:{_MARKUP})(?:{_NAME_IS}|\W{{0,2}})(?:{names})\b", re.MULTILINE)
    bare = re.compile(rf"^[ \t]{{0,8}}(?:{as_data})", re.MULTILINE)
    pieces = list(_pieces(text[-_END_CHARACTERS:]))
    for place, (piece, is_fenced) in enumerate(pieces, 1):
        is_marked, is_last = marked.search(piece), place == len(pieces) and piece.rstrip().endswith(_CLOSINGS)
        if (is_marked or bare.search(piece)) and (is_last or not can_call or (is_marked and not is_fenced)):
            return True
    return False


def _pieces(text: str) -> Iterator[tuple[str, bool]]:
    """The prose, less what it quotes, and the fenced blocks."""
    for place, piece in enumerate(_FENCE.split(text)):
        if piece.strip():
            yield (piece, True) if place % 2 else (_QUOTED.sub("", piece), False)
