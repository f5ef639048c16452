"""Running many jobs as one."""

import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from outlast.base.errors import UsageError
from outlast.base.text import one_line
from outlast.clients.cli import completing
from outlast.clients.cli.commands import common, starting

if TYPE_CHECKING:
    from outlast.clients.sdk import Outlast

_MOST_NAMED = 5


def _pairs(_context: object, _option: object, given: tuple[str, ...]) -> dict[str, str]:
    if wrong := [text for text in given if not text.partition("=")[0] or "=" not in text]:
        raise click.BadParameter(f"{wrong[0]!r} is not NAME=VALUE.")
    return dict(text.split("=", 1) for text in given)


@click.command()
@click.argument("playbook", metavar="FILE|NAME", shell_complete=completing.files)
@click.option("--arg", "args", multiple=True, callback=_pairs, metavar="NAME=VALUE", help="Goes into `args`.")
@click.option(
    "-s",
    "--session",
    metavar="ID",
    shell_complete=completing.sessions,
    help="Go on with this playbook. Calls that it has made are reused.",
)
@click.option("--dry-run", is_flag=True, help="Say what would be reused and what would start, and change nothing.")
@click.option("--until", metavar="CMD", help="The playbook fails unless this command passes at its end.")
@common.model_option
@starting.worktree_option
@starting.options
@common.with_sdk
async def play(
    outlast: "Outlast", /, playbook: str, args: dict[str, str], dry_run: bool, start: starting.Start, **options: Any
) -> int:
    """Run a playbook: a short Python file that runs many jobs."""
    if not dry_run:
        return await start.follow(outlast, await outlast.play(playbook, args, **options, **start.options))
    from outlast.clients.cli.output.terminal import printable

    found = await outlast.rehearse(playbook, args, **options, **start.options)
    kinds = {"reuse": found.reused, "join": found.joined, "start": found.new}
    for verb, call in ((verb, call) for verb, calls in kinds.items() for call in calls):
        click.echo(printable(f"{verb:<6}{call}"))
    counts = Counter({verb: len(calls) for verb, calls in kinds.items()})
    common.note(f"It would reuse {counts['reuse']}, join {counts['join']}, and start {counts['start']} to begin with.")
    if found.error:
        common.note(f"Then it would fail: {found.error}")
    return int(bool(found.error))


@click.command("map")
@click.argument("words", metavar="PROMPT", nargs=-1, required=True)
@click.option("-j", "--jobs", "limit", type=int, default=8, metavar="N", help="How many run at once. Default: 8.")
@click.option(
    "--from",
    "source",
    metavar="FILE",
    shell_complete=completing.files,
    help="Read the items from this file, not from standard input.",
)
@click.option("--group", type=int, default=1, metavar="N", help="Give each job this many items.")
@click.option("--until", metavar="CMD", help="A job is done only when this passes in its own files.")
@click.option("--check", metavar="CMD", help="A job lands only if this passes with all that has landed.")
@starting.pr_option
@starting.pull_options
@common.model_option
@starting.options
@common.with_sdk
async def map_items(
    outlast: "Outlast", /, words: tuple[str, ...], source: str | None, start: starting.Start, **options: Any
) -> int:
    """Run a job for each line of input, with {} replaced. All land on one branch, until `outlast merge`."""
    items = _items(source, Path(start.options["directory"] or "."))
    _warn_of_repeats(items)
    job = await outlast.map(" ".join(words), items, **options, **start.options)
    return await start.follow(outlast, job)


def _items(source: str | None, folder: Path) -> list[str]:
    from outlast.clients.cli import piped
    from outlast.services import playing

    if source is None and (sys.stdin is None or sys.stdin.isatty()):
        raise UsageError('Pipe the items in, or give --from: git ls-files "*.js" | outlast map "Convert {}"')
    if source and source != "-":
        return playing.items_from(Path(source), folder)
    return playing.items_in(piped.all_of_it(playing.ARGUMENT_CHARACTERS), folder)


def _warn_of_repeats(items: list[str]) -> None:
    if repeats := [item for item, count in Counter(items).items() if count > 1 and item.strip()]:
        named = [one_line(item, 100) for item in repeats[:_MOST_NAMED]] + ["..."] * (len(repeats) > _MOST_NAMED)
        common.note(f"Given more than once, and so done more than once: {', '.join(named)}")


@click.command()
@click.argument("name", required=False)
@common.directory_option
def playbooks(name: str | None, directory: str) -> None:
    """List the playbooks, or print one to copy. `names` prints the stub for editors."""
    from outlast.playbooks import library
    from outlast.services.loading import Shell

    workspace = Shell.of().workspace_at(directory)
    if name:
        click.echo(library.names() if name == "names" else library.find(name, {}, workspace).source, nl=False)
        return
    places = dict.fromkeys(library.SHIPPED, "comes with outlast") | library.in_project(workspace)
    for known, place in places.items():
        click.echo(f"{known:<16} {place}")


COMMANDS = [map_items, play, playbooks]
