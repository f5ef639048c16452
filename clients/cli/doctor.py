"""Checks what a job needs, and says how to mend what is missing. It starts nothing."""

import shutil
import sys
from collections.abc import AsyncIterator, Iterator

from outlast import __version__
from outlast.base import binaries
from outlast.base.home import Home, is_team
from outlast.clients.cli import soundness
from outlast.clients.cli.exits import Exit
from outlast.clients.cli.output.terminal import out, styled
from outlast.clients.cli.soundness import Finding
from outlast.clients.sdk import Outlast, OutlastError
from outlast.contracts.display import dollars
from outlast.models import Route
from outlast.workers.stack.state import log_file, read_state

_STYLES = {"ok": "green", "note": "yellow", "problem": "red"}


async def examine(directory: str, model: str | None, *, offline: bool) -> int:
    code = Exit.DONE
    async for level, text in _findings(directory, model, offline):
        out.print(styled((f"{level:<8}", _STYLES[level]), text.replace("\n", "\n" + " " * 8)))
        code = Exit.FAILED if level == "problem" else code
    return code


async def _findings(directory: str, model: str | None, offline: bool) -> AsyncIterator[Finding]:
    for finding in _machine():
        yield finding
    try:
        if lack := (home := Home.open()).lack_of_room():
            yield "problem", lack
        for look in (soundness.of_temporal, soundness.of_store):
            async for finding in look(home):
                yield finding
        async with Outlast.open() as outlast:
            yield "ok", f"store {outlast.status().store.url}"
            for finding in _stack(home):
                yield finding
            project = await outlast.project(directory)
            yield "ok", f"configuration: {', '.join(project.sources) or 'the defaults'}"
            if project.untrusted:  # Even choosing a model may send a key to an address that the project names.
                yield "note", "no model was tried: the project is not trusted yet. `outlast config check` says why"
                return
            way = project.route(model)
            if count := len(project.warnings()):
                yield "note", f"`outlast config check` has {count} more to say"
            yield ("ok", f"model {way.ref} (it was not called)") if offline else await _tried(way)
    except (OutlastError, OSError) as error:
        yield "problem", str(error)


async def _tried(way: Route) -> Finding:
    from outlast.activities.model.checkup import try_out  # It loads LiteLLM, which takes seconds.

    report = await try_out(way)
    window = f"a window of {report.window:,} tokens" if report.window else "window unknown"
    facts = f"{window}, {dollars(report.cost or 0, report.cost is None)}"
    if not report.used_the_result:
        return "note", f"model {way.ref} called a tool, but its answer left out the result ({facts})"
    return "ok", f"model {way.ref} called a tool and used the result ({facts})"


def _machine() -> Iterator[Finding]:
    yield "ok", f"outlast {__version__} on Python {sys.version.split()[0]}"
    git = shutil.which("git")
    yield ("ok", f"git {git}") if git else ("problem", "git is not on PATH. Install it.")
    for program in (binaries.TEMPORAL, binaries.RIPGREP):
        found = binaries.find(program)
        yield (
            ("ok", f"{program.command} {found}") if found else ("note", f"{program.command} is installed on first use")
        )


def _stack(home: Home) -> Iterator[Finding]:
    if home.path.stat().st_mode & 0o077:
        yield "note", f"other users can look into {home.path}. Run: chmod 700 {home.path}"
    state = read_state(home)
    if is_team():
        yield "ok", "TEMPORAL_ADDRESS is set, so jobs go to a team's workers. `outlast hosts` lists them"
    elif state and state.is_up():
        yield "ok", f"the stack is up: {state.ui}"
    elif state and state.process(state.supervisor):
        yield "problem", state.problem or f"the stack is starting, or stuck. See {log_file(home, 'worker')}"
    else:
        yield "ok", "the stack is down, and starts when a command needs it"
