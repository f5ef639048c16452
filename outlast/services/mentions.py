"""`@file` in a prompt."""

import re
from contextlib import suppress
from pathlib import Path

from outlast.contracts.workspace import Workspace

_BARE = r"[^\s`,;\"']+"
_MENTION = re.compile(rf'(?<![\w`])@(?:"([^"\n]+)"|({_BARE}))')
_PUNCTUATION = ".:!?)"
_MENTION_BYTES = 100_000
_MOST_MENTIONS = 20
_MOST_LOOKED_AT = 2000
"""Pasted code has decorators, which name no file."""


def mention_of(name: str) -> str:
    return f"@{name}" if re.fullmatch(_BARE, name) and name[-1] not in _PUNCTUATION else f'@"{name}"'


def mentioned(text: str, workspace: Workspace) -> list[Path]:
    """The project's small text files that the text names. For any other, the agent has its tools, and their rules."""
    found = []
    named = _MENTION.findall(text)[:_MOST_LOOKED_AT]
    for name in dict.fromkeys(quoted or bare.rstrip(_PUNCTUATION) for quoted, bare in named):
        with suppress(OSError, ValueError):
            path = workspace.resolve(name)
            is_plain = path.is_relative_to(workspace.root) and path.is_file() and ".env" not in path.name
            if is_plain and path.stat().st_size <= _MENTION_BYTES and "\0" not in path.read_text(encoding="utf-8"):
                found.append(path)
        if len(found) == _MOST_MENTIONS:
            break
    return found
