"""Looking at sessions. These read the store, and start nothing."""

from typing import TYPE_CHECKING

import click

from outlast.clients.cli.commands import common

if TYPE_CHECKING:
    from outlast.clients.sdk import Outlast


@click.command()
@common.json_option
@common.with_sdk
async def sessions(outlast: "Outlast", as_json: bool) -> None:
    """List sessions and their subagents, with state and cost."""
    from outlast.clients.cli.output import terminal
    from outlast.clients.cli.output.sessions import session_table

    found = await outlast.sessions()
    if as_json:
        terminal.print_json(found)
    elif not found:
        common.note('There are no sessions yet. Start one: outlast run "what to do"')
    else:
        terminal.out.print(session_table(found))
        if any(info.state == "running" for info in found) and not outlast.status().up:
            common.note("The stack is down, so nothing is moving. `outlast up` lets running jobs go on.")


@click.command()
@common.session_argument
@common.with_sdk
async def export(outlast: "Outlast", session: str) -> None:
    """Print a session as OpenCode's export JSON."""
    exported = await (await outlast.job(session)).export()
    click.echo(exported.model_dump_json(indent=2, exclude_none=True))


COMMANDS = [sessions, export]
