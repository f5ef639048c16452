"""Backing up and restoring. These work whatever state the store is in."""

from pathlib import Path

import click

from outlast.base.errors import UsageError
from outlast.clients.cli.commands import common


@click.command()
@click.argument("file", type=click.Path())
def backup(file: str) -> None:
    """Save the store, snapshots and keys in one private file. Jobs may be running.

    FILE is a new file, or a folder to put one in. Projects and worktrees are not saved.
    """
    import asyncio

    from outlast.base.home import Home
    from outlast.clients.sdk.backups.saving import back_up

    if file.endswith("/") and not Path(file).is_dir():  # A Path forgets the slash, and would name the file so.
        raise UsageError(f"There is no folder {file}.")
    common.note("\n".join(asyncio.run(back_up(Home.open(), Path(file).absolute()))))


@click.command()
@click.argument("file", type=click.Path(path_type=Path), required=False)
@click.option("--salvage", is_flag=True, help="With no backup: keep what can be read of a damaged store.")
def restore(file: Path | None, salvage: bool) -> None:
    """Bring back a backup. What it replaces is set aside, and your projects are not touched.

    FILE is what `outlast backup` wrote, or a copy of outlast.db.
    """
    if salvage == (file is not None):
        raise click.UsageError("Give either FILE or --salvage.")
    import asyncio

    from outlast.base.home import Home
    from outlast.clients.sdk.backups import restoring

    asyncio.run(restoring.restore(Home.open(), file and file.absolute(), common.note))


COMMANDS = [backup, restore]
