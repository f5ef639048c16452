"""The entry point. Modules under `commands` import the SDK only when they run, so that `--help` is quick."""

import sys

import click

from outlast import __version__, garbage
from outlast.clients.cli.commands import (
    auth,
    changes,
    common,
    control,
    demo,
    extensions,
    interfaces,
    jobs,
    project,
    requests,
    sessions,
    stack,
    team,
)
from outlast.clients.cli.exits import Exit
from outlast.errors import OutlastError, UsageError


@click.group(
    invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(__version__, prog_name="outlast")
@click.pass_context
def outlast(context: click.Context) -> None:
    """A coding agent for long jobs. Start with `outlast demo`, or `outlast run "what to do"`.

    With no command, it opens the terminal UI.

    ID is a session's id or a unique start of one. Exit codes: 0 done, 1 failed or aborted,
    2 bad usage or configuration, 3 suspended or waiting for a person.
    """
    if context.invoked_subcommand is None:
        if not common.is_interactive():
            raise click.UsageError("Give a command. The terminal UI needs a terminal.")
        interfaces.open_terminal_ui()


for module in (jobs, control, requests, changes, sessions, project, extensions, auth, interfaces, stack, team, demo):
    for command in module.COMMANDS:
        outlast.add_command(command)


def main() -> None:
    garbage.collect_seldom()
    try:
        outlast(prog_name="outlast")
    except OutlastError as error:
        click.echo(f"outlast: {error}", err=True)
        sys.exit(Exit.USAGE if isinstance(error, UsageError) else Exit.FAILED)
    except OSError as error:
        click.echo(f"outlast: {error}", err=True)
        sys.exit(Exit.FAILED)
