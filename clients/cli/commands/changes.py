"""Looking at a job's changes, taking them back, and bringing them in."""

from typing import TYPE_CHECKING

import click

from outlast.base.hidden import visible_lines
from outlast.clients.cli.commands import common

if TYPE_CHECKING:
    from outlast.clients.sdk import Outlast, Restored


@click.command()
@common.session_argument
@click.option("--stat", is_flag=True, help="List only the files.")
@common.with_sdk
async def diff(outlast: "Outlast", session: str, stat: bool) -> None:
    """Show what a session and its subagents have changed."""
    from outlast.clients.cli.output import calls, terminal

    job = await outlast.job(session)
    found = await job.diff()
    for item in found:
        if stat:
            terminal.out.print(terminal.styled(f"{item.status:<9}{item.file} +{item.additions} -{item.deletions}"))
        elif terminal.out.is_terminal:
            terminal.out.print(*map(calls.diff_line, visible_lines(item.patch)), sep="\n")
        else:
            click.echo(item.patch.encode(), nl=False)
    if not found and not await job.diff_gaps():
        common.note("It has changed nothing. Snapshots leave out ignored files, and all outside the project.")


@click.command()
@common.session_argument
@click.option("--step", type=int, metavar="N", help="Go back to how the files were before this step.")
@click.option("--partial", is_flag=True, help="Take back what can be, and leave the rest.")
@common.with_sdk
async def undo(outlast: "Outlast", session: str, step: int | None, partial: bool) -> None:
    """Take back the last prompt's changes to the files."""
    job = await outlast.job(session)
    _report(restored := await job.undo(step=step, partial=partial), "Took back")
    if restored.files:
        common.note(f"To bring the changes back: outlast redo {job.id}")


@click.command()
@common.session_argument
@click.option("--partial", is_flag=True, help="Bring back what can be, and leave the rest.")
@common.with_sdk
async def redo(outlast: "Outlast", session: str, partial: bool) -> None:
    """Bring back what the last undo took."""
    _report(await (await outlast.job(session)).redo(partial=partial), "Brought back")


@click.command()
@common.session_argument
@click.option("--into", metavar="BRANCH", help="Merge into this, and not the branch that the job began on.")
@click.option("--no-verify", is_flag=True, help="Skip the hooks that could refuse the merge.")
@common.with_sdk
async def merge(outlast: "Outlast", session: str, into: str | None, no_verify: bool) -> None:
    """Merge the branch of a job that ran with --worktree."""
    from outlast.workspaces.worktrees.merging import WhichBranch

    job = await outlast.job(session)
    try:
        await job.merge(into=into, verify=not no_verify)
    except WhichBranch as doubt:
        if not (common.is_interactive() and doubt.choices):
            raise
        common.note(doubt.situation)
        chosen = click.prompt("Merge into", type=click.Choice(doubt.choices), err=True)
        await job.merge(into=chosen, verify=not no_verify)


def _report(restored: "Restored", verb: str) -> None:
    from outlast.clients.cli.output.sessions import restored_lines

    for line in restored_lines(restored, verb):
        common.note(line)


COMMANDS = [diff, undo, redo, merge]
