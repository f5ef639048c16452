"""Tells a reply that meant to call a tool, and only wrote the call out, from an answer.

A server that lacks the right template for its model passes the model's own markup on as text.
"""

import re
from collections.abc import Collection

# Each family's way of opening a call. In an answer that only speaks of one, it is quoted or in mid-sentence.
_MARKUP = re.compile(
    r"<(?:\w+:)?(?:tool_call|tool_use|function_calls?|invoke name=|function=|function name=)"
    r"|\[TOOL_CALLS\]|\[TOOL_REQUEST\]"
    r"|<\|(?:python_tag|tool_call|tool_calls_section_begin|channel\|>commentary)|<\uff5c(?:tool.calls?.begin|DSML)"
    r"|to=functions\.|\bdefault_api\."
)
_QUOTED = re.compile(r"(?<!`)`[^`\n]+`(?!`)")
_FENCE = re.compile(r"^\s*```\w*\s*$", re.MULTILINE)
_CLOSING = re.compile(r"(?:[>\])}]|<\|\w+\|>)\Z")
_NAMED = r"""["'](?:name|tool|function)["']\s*:\s*["'](?:functions\.)?(?:{})["']"""
_ARGUMENTS = re.compile(r"""["'](?:arguments|parameters|args|input)["']\s*:""")
_END_CHARACTERS = 200_000


def is_in(text: str, tools: Collection[str]) -> bool:
    """An answer may show a call as an example. Then it goes on after it, or puts it in backticks."""
    if not tools:
        return False
    names = "|".join(map(re.escape, tools))
    text = text[-_END_CHARACTERS:]
    unfenced = "".join(_FENCE.split(text)[::2])
    found = _MARKUP.search(unquoted := _QUOTED.sub("", unfenced))
    ending = _FENCE.sub("", text).strip()
    ends_with_it = bool(_CLOSING.search(ending))
    if found and re.search(rf"(?<![a-zA-Z])(?:{names})\b", unquoted[found.start() :], re.IGNORECASE):
        return ends_with_it or not unquoted[: found.start()].rpartition("\n")[2].strip()
    last = _QUOTED.sub("", (_FENCE.split(text.rstrip().removesuffix("```"))[-1]))
    is_json = re.search(_NAMED.format(names), last) and _ARGUMENTS.search(last)
    is_marked = _MARKUP.search(last) and re.search(rf"\b(?:{names})\b", last)
    is_function = re.fullmatch(rf"\[?(?:{names})\(\w+=.*\)\]?", ending, re.DOTALL)
    return ends_with_it and bool(is_json or is_marked or is_function)
