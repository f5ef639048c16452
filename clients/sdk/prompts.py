"""Slash commands and `@file` mentions, turned into a prompt."""

import asyncio
import re
import shlex
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from outlast.clients.sdk.servers import prompt_from_mcp
from outlast.config import Loaded
from outlast.config.library import SHELL_IN_TEMPLATE
from outlast.errors import UsageError
from outlast.home import Home
from outlast.models import secret_values
from outlast.text import MASK, middle_cut
from outlast.workspace import Workspace

_PLACEHOLDER = re.compile(r"\$(ARGUMENTS|[1-9]\d?)")
_MENTION = re.compile(r"(?<![\w`])@([^\s`,;\"']+)")
_MENTION_BYTES = 100_000
_MOST_MENTIONS = 20
_SHELL_SECONDS = 120


@dataclass(frozen=True)
class Expanded:
    text: str
    agent: str | None = None
    model: str | None = None


async def expand(name: str, arguments: str, loaded: Loaded, workspace: Workspace, home: Home) -> Expanded:
    name, words = name.removeprefix("/"), _words(arguments)
    server, _, prompt = name.partition(":")
    if (command := loaded.commands.get(name)) is None:
        if prompt and server in loaded.secrets.mcp:
            return Expanded(await prompt_from_mcp(home, loaded, workspace, server, prompt, words))
        raise UsageError(f"There is no command {name!r}. There are: {', '.join(loaded.commands) or 'none'}.")
    text = await asyncio.to_thread(_filled, command.template, arguments, words, loaded, workspace)
    agent = loaded.settings.agents.get(command.agent or "")
    if command.subtask or (agent and agent.mode == "subagent"):
        how = f"subagent_type {command.agent or 'general'}" + (f" and model {command.model}" if command.model else "")
        return Expanded(f"Give this to a subagent word for word, with {how}, and report its result:\n\n{text}")
    return Expanded(text, command.agent, command.model)


def mentioned(text: str, workspace: Workspace) -> list[Path]:
    """The project's small text files that the text names. For any other, the agent has its tools, and their rules."""
    found = []
    for name in dict.fromkeys(name.rstrip(".:!?)") for name in _MENTION.findall(text)[:_MOST_MENTIONS]):
        with suppress(OSError, ValueError):
            path = workspace.resolve(name)
            is_plain = path.is_relative_to(workspace.root) and path.is_file() and ".env" not in path.name
            if is_plain and path.stat().st_size <= _MENTION_BYTES and "\0" not in path.read_text(encoding="utf-8"):
                found.append(path)
    return found


def _words(arguments: str) -> list[str]:
    with suppress(ValueError):  # An apostrophe in plain speech.
        return shlex.split(arguments)
    return arguments.split()


def _filled(template: str, arguments: str, words: list[str], loaded: Loaded, workspace: Workspace) -> str:
    """Only the template's own commands run, and they get the arguments as parameters, never as code."""
    highest = max((int(item) for item in _PLACEHOLDER.findall(template) if item.isdigit()), default=0)

    def value(found: re.Match[str]) -> str:
        index = int(found[1]) if found[1].isdigit() else None
        return arguments if index is None else " ".join(words[index - 1 : None if index == highest else index])

    pieces = SHELL_IN_TEMPLATE.split(template)
    pieces[::2] = (_PLACEHOLDER.sub(value, piece) for piece in pieces[::2])
    pieces[1::2] = (_output(line, arguments, words, loaded, workspace) for line in pieces[1::2])
    return "".join(pieces) + ("" if _PLACEHOLDER.search(template) or not arguments else f"\n\n{arguments}")


def _output(line: str, arguments: str, words: list[str], loaded: Loaded, workspace: Workspace) -> str:
    try:
        ran = subprocess.run(
            [loaded.settings.shell or "sh", "-c", line, "outlast", *words],
            cwd=workspace.directory,
            env=loaded.secrets.environment | {"ARGUMENTS": arguments},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=_SHELL_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise UsageError(f"The command's `{line}` took over {_SHELL_SECONDS} s.") from None
    text = ran.stdout.decode(errors="replace").rstrip()
    for secret in secret_values(loaded.settings, loaded.secrets):
        text = text.replace(secret, MASK)
    return middle_cut(text, loaded.settings.tool_output.max_bytes)
