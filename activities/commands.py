"""A slash command, turned into a prompt."""

import asyncio
import os
import shlex
import signal
import subprocess
import tempfile
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

from outlast.activities.calls.masking import Masker
from outlast.activities.mcp.visiting import prompt_from_mcp
from outlast.activities.tools.base import ToolError, cut_to
from outlast.activities.tools.shell.launching import UNATTENDED, confinement, shell_for
from outlast.base.errors import ConfigError, UsageError
from outlast.base.home import Home
from outlast.base.terminal import plain
from outlast.base.text import size_of
from outlast.config import Loaded, templates
from outlast.contracts.workspace import Workspace
from outlast.models import masked, secret_values
from outlast.permissions import Policy
from outlast.services.caller import Expanded
from outlast.services.mentions import mentioned

_SHELL_SECONDS = 120
_OUTPUT_BYTES = 20_000_000
_LOOK_SECONDS = 0.05


async def expand(name: str, arguments: str, loaded: Loaded, workspace: Workspace, home: Home) -> Expanded:
    name, words = name.removeprefix("/"), _words(arguments)
    server, _, prompt = name.partition(":")
    if not (prompt and server in loaded.secrets.mcp):
        name = _full_name(name, loaded)
    if fault := loaded.settings.left_out.get(f"command {name}"):
        raise ConfigError(fault)
    if (command := loaded.commands.get(name)) is None:
        if prompt and server in loaded.secrets.mcp:
            text = await prompt_from_mcp(home, loaded, workspace, server, prompt, words)
            return Expanded(text, files=_attached(text, arguments, loaded, workspace))
        raise UsageError(f"There is no command {name!r}. There are: {', '.join(loaded.commands) or 'none'}.")
    if fault := loaded.settings.left_out.get(f"agent {command.agent}"):
        raise ConfigError(fault)
    run = partial(_output, arguments=arguments, words=words, loaded=loaded, workspace=workspace, home=home)
    text = await asyncio.to_thread(templates.fill, command.template, arguments, words, run)
    text = _masked(text, loaded)  # A reference can put a key into a template.
    files = _attached(text, arguments, loaded, workspace)
    agent = loaded.settings.agents.get(command.agent or "")
    if command.subtask or (agent and agent.mode == "subagent"):
        how = f"subagent_type {command.agent or 'general'}" + (f" and model {command.model}" if command.model else "")
        text = f"Give this to a subagent word for word, with {how}, and report its result:\n\n{text}"
        return Expanded(text, files=files)
    return Expanded(text, command.agent, command.model, files)


def _full_name(name: str, loaded: Loaded) -> str:
    """Claude Code calls `git/fix.md` by `git:fix`, or by `fix`."""
    names = [*loaded.commands, *(key[8:] for key in loaded.settings.left_out if key.startswith("command "))]
    found = [other for other in names if name in (other.replace("/", ":"), other.rpartition("/")[2])]
    return found[0] if name not in names and len(found) == 1 else name


def _words(arguments: str) -> list[str]:
    with suppress(ValueError):  # An apostrophe in plain speech.
        return shlex.split(arguments)
    return arguments.split()


def _attached(text: str, arguments: str, loaded: Loaded, workspace: Workspace) -> tuple[Path, ...]:
    """Only the person can hand over a file that the rules guard."""
    policy = Policy(loaded.settings.agents[loaded.settings.default_agent].rules, workspace)
    by_hand = mentioned(arguments, workspace)
    return tuple(path for path in mentioned(text, workspace) if path in by_hand or policy.may_read(path))


def _output(line: str, *, arguments: str, words: list[str], loaded: Loaded, workspace: Workspace, home: Home) -> str:
    """Started as the `bash` tool would start it. It gets the arguments as parameters, never as code."""
    settings, directory = loaded.settings, workspace.directory
    environment = Masker(settings, loaded.secrets).environment(home) | UNATTENDED
    # The output goes to a file, since what the line leaves running would hold a pipe open.
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile() as output:
        try:
            before = confinement(settings, environment, workspace.with_scratch(Path(scratch).resolve()), home)
            process = subprocess.Popen(
                [*before, shell_for(settings.shell, environment), "-c", line, "outlast", *words],
                cwd=directory,
                env=environment | {"PWD": str(directory), "ARGUMENTS": arguments},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        except (ToolError, OSError, ValueError) as error:
            raise UsageError(f"The command's `{line}` could not start. {error}") from None
        if excess := _excess(process, output.fileno()):
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            raise UsageError(f"The command's `{line}` {excess}.")
        output.seek(0)
        text = plain(output.read(_OUTPUT_BYTES).decode(errors="replace")).rstrip()
    return cut_to(settings.tool_output, _masked(text, loaded), f"[Cut here, from {size_of(text)}.]")


def _excess(process: subprocess.Popen[bytes], output: int) -> str:
    """Waits for its end, unless it passes a limit. Then it says which."""
    deadline = time.monotonic() + _SHELL_SECONDS
    while time.monotonic() < deadline:
        with suppress(subprocess.TimeoutExpired):
            process.wait(_LOOK_SECONDS)
        if os.fstat(output).st_size > _OUTPUT_BYTES:
            return f"printed over {_OUTPUT_BYTES:,} bytes"
        if process.returncode is not None:
            return ""
    return f"took over {_SHELL_SECONDS} s"


def _masked(text: str, loaded: Loaded) -> str:
    return masked(text, secret_values(loaded.settings, loaded.secrets))
