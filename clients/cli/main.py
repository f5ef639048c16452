"""The entry point. Modules under `commands` import the SDK only when they run, so that `--help` is quick."""

import sys

import click

from outlast import __version__
from outlast.clients.cli.commands import (
    auth,
    changes,
    control,
    demo,
    extensions,
    jobs,
    project,
    requests,
    sessions,
    stack,
)
from outlast.clients.cli.exits import Exit
from outlast.errors import OutlastError, UsageError


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="outlast")
def outlast() -> None:
    """A coding agent for long jobs. Start with `outlast demo`, or `outlast run "what to do"`.

    ID is a session's id or a unique start of one. Exit codes: 0 done, 1 failed or aborted,
    2 bad usage or configuration, 3 suspended or waiting for a person.
    """


for module in (jobs, control, requests, changes, sessions, project, extensions, auth, stack, demo):
    for command in module.COMMANDS:
        outlast.add_command(command)


def main() -> None:
    try:
        outlast(prog_name="outlast")
    except OutlastError as error:
        click.echo(f"outlast: {error}", err=True)
        sys.exit(Exit.USAGE if isinstance(error, UsageError) else Exit.FAILED)
    except OSError as error:
        click.echo(f"outlast: {error}", err=True)
        sys.exit(Exit.FAILED)
