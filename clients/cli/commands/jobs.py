"""Starting and watching jobs."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from outlast.base.errors import UsageError
from outlast.clients.cli import completing
from outlast.clients.cli.commands import common, starting
from outlast.clients.cli.exits import Exit

if TYPE_CHECKING:
    from outlast.clients.sdk import Outlast


@click.command()
@click.argument("words", metavar="[PROMPT]", nargs=-1)
@click.option("--repo", metavar="URL", help="Work on a clone of this, on a host with room, instead of in a folder.")
@click.option("--ref", metavar="REF", help="The branch, tag or commit of --repo to begin from.")
@click.option("--push", is_flag=True, help="Push the result to --repo as the branch outlast/...")
@click.option(
    "-m", "--model", "models", multiple=True, metavar="PROVIDER/MODEL", help="The model. --attempts takes several."
)
@click.option("-s", "--session", metavar="ID", shell_complete=completing.sessions, help="Continue this session.")
@click.option("-c", "--continue", "latest", is_flag=True, help="Continue the folder's latest session.")
@click.option(
    "-f",
    "--file",
    "files",
    multiple=True,
    metavar="PATH",
    shell_complete=completing.files,
    help="Attach a text file, an image or a PDF.",
)
@click.option("--command", metavar="NAME", help="Run this slash command, with PROMPT as its arguments.")
@click.option(
    "--schema",
    metavar="FILE",
    shell_complete=completing.files,
    help="The answer must be JSON that fits this JSON Schema.",
)
@click.option("--until", metavar="CMD", help="The job is done only when this command passes.")
@click.option(
    "--attempts", type=int, metavar="N", help="Try N times, and put the best on a branch until `outlast merge`."
)
@click.option("--review", is_flag=True, help="A reviewer must accept the work.")
@starting.worktree_option
@starting.pr_option
@starting.pull_options
@common.clearing_options
@starting.options
@common.with_sdk
async def run(
    outlast: "Outlast",
    /,
    words: tuple[str, ...],
    models: tuple[str, ...],
    session: str | None,
    latest: bool,
    schema: str | None,
    no_until: bool,
    no_limits: bool,
    no_protect: bool,
    start: starting.Start,
    **options: Any,
) -> int:
    """Hand over a job, and watch it. What is piped in joins the PROMPT, or with none, is the prompt."""
    if latest and session:
        raise UsageError("Give either --session or --continue, not both.")
    prompt, piped = _prompt_and_input(words, has_command=bool(options["command"]))
    if len(set(models)) > 1 and not options["attempts"]:  # No error, so that an alias's -m can be overridden.
        common.note(f"Only the last model is used: {models[-1]}. To try each of them, add --attempts {len(models)}.")
    model, *other_models = (models if options["attempts"] else models[-1:]) or [None]
    job = await outlast.run(
        prompt,
        piped=piped,
        schema=_schema(Path(schema)) if schema else None,
        session=await common.latest_session(outlast, start.options["directory"]) if latest else session,
        model=model,
        other_models=models[1:] if other_models else (),
        clear=common.cleared_by(no_until, no_limits, no_protect),
        **options,
        **start.options,
    )
    return await start.follow(outlast, job, is_answer=bool(schema))


@click.command()
@common.session_argument
@common.format_option
@common.with_sdk
async def attach(outlast: "Outlast", session: str, output_format: str) -> int:
    """Watch a job to its end. Ctrl-C leaves it running."""
    from outlast.clients.cli.watch import watch

    return await watch(outlast, await outlast.job(session), output_format, owner=False)


@click.command()
@click.argument("sessions", metavar="ID...", nargs=-1, required=True, shell_complete=completing.sessions)
@click.option("--any", "first", is_flag=True, help="Return as soon as one of them has.")
@click.option("--to-the-end", is_flag=True, help="Go on waiting while a job is suspended, or waits for a person.")
@click.option("--timeout", type=common.duration, metavar="TIME", help="Give up after this long, with exit code 124.")
@common.json_option
@common.with_sdk
async def wait(
    outlast: "Outlast", sessions: tuple[str, ...], first: bool, to_the_end: bool, timeout: float | None, as_json: bool
) -> int:
    """Wait until jobs have ended, or need a person.

    It exits with 1 if any has failed or was aborted, else with 3 if any needs a person. Ctrl-C leaves them running.
    """
    import asyncio

    from outlast.clients.cli import waiting

    jobs = {job.id: job for job in [await outlast.job(name) for name in sessions]}
    try:
        async with asyncio.timeout(timeout):
            infos = await waiting.wait(list(jobs.values()), first=first, to_the_end=to_the_end)
        code = waiting.exit_code(infos)
    except TimeoutError:
        infos = [await job.info() for job in jobs.values()]
        code = waiting.exit_code(infos) if all(info.has_ended for info in infos) else Exit.TIMED_OUT
    except asyncio.CancelledError:  # Ctrl-C.
        common.note("\nThe jobs go on." if len(jobs) > 1 else "\nThe job goes on.")
        return Exit.INTERRUPTED
    await waiting.report([(jobs[info.id], info) for info in infos], as_json=as_json, titled=len(jobs) > 1)
    if code == Exit.TIMED_OUT:
        common.note("The time is up. Nothing was stopped.")
    return code


def _schema(path: Path) -> dict[str, Any]:
    from outlast.config.syntax import jsonc
    from outlast.config.syntax.located import read_text

    return dict(jsonc.parse(read_text(path), str(path), common.note))


def _prompt_and_input(words: tuple[str, ...], *, has_command: bool) -> tuple[str, str]:
    """A last word of `-` says that standard input is meant, and is to be waited for."""
    from outlast.clients.cli import piped
    from outlast.services.inputs import TEXT_LIMIT

    is_meant = words[-1:] == ("-",)
    prompt = " ".join(words[:-1] if is_meant else words)
    has_words = has_command or len(words) > is_meant
    if has_words and not is_meant:
        return prompt, piped.beside_a_prompt(TEXT_LIMIT, common.note)
    if sys.stdin is None or (sys.stdin.isatty() and not is_meant):
        raise UsageError('Say what the agent should do: outlast run "fix the failing test"')
    text = piped.all_of_it(TEXT_LIMIT)
    return (prompt, text) if has_words else (text, "")


COMMANDS = [run, attach, wait]
