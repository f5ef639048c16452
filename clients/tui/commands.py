"""The slash commands that the terminal UI carries out itself. Any other is the project's."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from rich.text import Text

from outlast.clients.cli.output.calls import diff_line
from outlast.clients.cli.output.sessions import STATE_STYLES, restored_lines
from outlast.clients.cli.output.terminal import styled
from outlast.clients.tui.widgets import Picker, Sheet
from outlast.jobs.gaps import NOTHING

if TYPE_CHECKING:
    from outlast.clients.tui.app import OutlastApp

Command = Callable[["OutlastApp"], Awaitable[None]]

COMMANDS: dict[str, Command] = {}
_KEYS = (
    "enter sends, and steers a job that is running · ctrl+j adds a line · ctrl+←/→ move between agents\n"
    "pageup/pagedown scroll · tab reaches a request's buttons · ctrl+q quits, and the job goes on"
)


def _command(function: Command) -> Command:
    COMMANDS[function.__name__] = function
    return function


@_command
async def new(app: "OutlastApp") -> None:
    """Begin another session."""
    await app.open(None)


@_command
async def sessions(app: "OutlastApp") -> None:
    """Go to a session (ctrl+s)."""
    roots = [info for info in await app.outlast.sessions() if not info.parent_id]
    roots.sort(key=lambda info: (info.state not in ("waiting", "suspended"), -info.time.updated))
    choices = {
        i.id: styled((f"{i.state:<10}", STATE_STYLES[i.state]), i.title, (f"  {i.directory}", "dim")) for i in roots
    }
    if chosen := await app.push_screen_wait(Picker("Sessions", choices)):
        await app.open(chosen)


@_command
async def agent(app: "OutlastApp") -> None:
    """Choose the agent for the next prompt."""
    leads = (item for item in (await app.project()).agents() if item.mode != "subagent" and not item.hidden)
    choices = {item.name: styled(item.name, (f"  {item.description}", "dim")) for item in leads}
    app.agent = await app.push_screen_wait(Picker("Agents", choices)) or app.agent


@_command
async def model(app: "OutlastApp") -> None:
    """Choose the model for the next prompt."""
    choices = {item.id: styled(item.id) for item in (await app.project()).models()}
    app.model = await app.push_screen_wait(Picker("Models", choices)) or app.model


@_command
async def diff(app: "OutlastApp") -> None:
    """Show what this session has changed."""
    job = await app.job()
    lines = [styled(line) for line in await job.diff_gaps()]
    lines += [diff_line(line) for item in await job.diff() for line in item.patch.splitlines()]
    await app.push_screen_wait(Sheet(Text("\n").join(lines or [Text(NOTHING)])))


@_command
async def undo(app: "OutlastApp") -> None:
    """Take back the last prompt's changes."""
    app.tell("\n".join(restored_lines(await (await app.job()).undo(), "Took back")))


@_command
async def redo(app: "OutlastApp") -> None:
    """Bring them back."""
    app.tell("\n".join(restored_lines(await (await app.job()).redo(), "Brought back")))


@_command
async def compact(app: "OutlastApp") -> None:
    """Summarise the context."""
    await (await app.job()).compact()


@_command
async def suspend(app: "OutlastApp") -> None:
    """Let the job begin nothing new."""
    await (await app.job()).suspend()


@_command
async def resume(app: "OutlastApp") -> None:
    """Let it go on."""
    await (await app.job()).resume(model=app.model)


@_command
async def abort(app: "OutlastApp") -> None:
    """End its streams and commands now."""
    await (await app.job()).abort()


@_command
async def earlier(app: "OutlastApp") -> None:
    """Show more of the transcript."""
    await app.open((await app.job()).id, messages=app.messages_shown * 4)


@_command
async def quit(app: "OutlastApp") -> None:
    """Leave. The job goes on."""
    app.exit()


@_command
async def help(app: "OutlastApp") -> None:
    """Show this."""
    listed = {name: command.__doc__ or "" for name, command in COMMANDS.items()}
    listed |= {command.name: command.description for command in (await app.project()).commands}
    lines = [styled((f"/{name:<12}", "bold"), about) for name, about in listed.items()]
    await app.push_screen_wait(Sheet(Text("\n").join([*lines, Text(), Text(_KEYS, "dim")])))
