"""Directing a job that is under way."""

from contextlib import suppress
from typing import TYPE_CHECKING, Any

import click

from outlast.clients.cli.commands import common

if TYPE_CHECKING:
    from outlast.clients.sdk import Outlast


@click.command()
@common.session_argument
@click.argument("words", metavar="TEXT", nargs=-1, required=True)
@click.option("--follow-up", is_flag=True, help="Wait until the agent would stop.")
@click.option("--id", "key", metavar="KEY", help="The same key twice counts once.")
@common.with_sdk
async def steer(outlast: "Outlast", session: str, words: tuple[str, ...], follow_up: bool, key: str | None) -> None:
    """Tell a job something before its next model call."""
    job = await outlast.job(session)
    before = await job.info()
    await (job.follow_up if follow_up else job.steer)(" ".join(words), id=key)
    info = await job.info()
    if before.has_ended and (not info.has_ended or info.steps > before.steps):
        where = f"on {info.branch}" if info.branch else f"in {info.directory}"
        common.note(f"The job had ended, so this starts it again, {where}. To watch: outlast attach {job.id}")
    elif key and before.has_ended:
        common.note("The job has had a message with that id already, so nothing was added.")
    elif info.state == "running":
        common.note(f"Stored. The job reads it {'when it would stop' if follow_up else 'before its next model call'}.")
    else:
        common.note(f"Stored. The job is {info.state}, and reads it when it goes on.")


@click.command()
@common.session_argument
@click.argument("name")
@click.argument("words", metavar="[TEXT]", nargs=-1)
@click.option("--id", "key", metavar="KEY", help="The same key twice counts once.")
@common.with_sdk
async def send(outlast: "Outlast", session: str, name: str, words: tuple[str, ...], key: str | None) -> None:
    """Send an event to a job that waits for it, now or later."""
    job = await outlast.job(session)
    before = await job.info()
    await job.send(name, " ".join(words), id=key)
    awaited = sorted({sleep.event for sleep in before.sleeps if sleep.event})
    if before.state != "running":
        common.note(f"Stored. The job is {before.state}, and gets it when it next waits for it.")
    elif awaited and name.strip() not in awaited:
        common.note(f"Stored for later. What the job waits for now is: {', '.join(awaited)}")
    else:
        common.note("Stored.")


@click.command()
@common.session_argument
@common.with_sdk
async def suspend(outlast: "Outlast", session: str) -> None:
    """Let a job and its subagents begin nothing new."""
    job = await outlast.job(session)
    await job.suspend()
    state = "Suspended" if (await job.info()).state == "suspended" else "Suspending after the work in flight"
    common.note(f"{state}. To go on: outlast resume {job.id}")


@click.command()
@common.session_argument
@click.argument("words", metavar="[TEXT]", nargs=-1)
@common.model_option
@common.protect_option
@common.budget_options
@common.clearing_options
@common.auto_option
@common.unattended_option
@click.option("--reload", is_flag=True, help="Read the configuration, environment and keys anew.")
@common.trust_option
@click.option("--attach", is_flag=True, help="Watch it, as `run` does.")
@common.with_sdk
async def resume(
    outlast: "Outlast",
    /,
    session: str,
    words: tuple[str, ...],
    model: str | None,
    auto: bool,
    unattended: bool,
    reload: bool,
    trust: bool,
    attach: bool,
    no_until: bool,
    no_limits: bool,
    no_protect: bool,
    protect: tuple[str, ...],
    **limits: Any,
) -> int:
    """Let a suspended, aborted or failed job go on."""
    from outlast.clients.cli.watch import said_so_far, watch

    job = await outlast.job(session)
    earlier = await said_so_far(job) if attach else []
    await job.resume(
        " ".join(words) or None,
        model=model,
        auto=auto or None,
        unattended=unattended or None,
        budget=common.budget_from(**limits),
        clear=common.cleared_by(no_until, no_limits, no_protect),
        protect=protect,
        reload=reload,
        trust=common.trust_from(trust, unattended=unattended),
    )
    if attach:
        return await watch(outlast, job, "text", owner=True, earlier=earlier)
    info = await job.info()
    if info.state == "running":
        common.note(f"Resumed. To watch: outlast attach {job.id}")
    else:
        hint = " `outlast pending` says what to do." if info.pending else ""
        common.note(f"The job is {info.state}. {info.reason}{hint}")
    return 0


@click.command()
@common.session_argument
def abort(session: str) -> None:
    """End a job's streams and commands now, subagents included."""
    from outlast.base.home import Home
    from outlast.clients.sdk.aborting import abort_lost
    from outlast.store.errors import StoreDamaged
    from outlast.store.sessions import NoSuchSession

    try:
        _abort(session)
    except (NoSuchSession, StoreDamaged) as error:
        if outcome := abort_lost(Home.open(), session):
            common.note(outcome)
        if isinstance(error, StoreDamaged) or not outcome:
            raise


@common.with_sdk
async def _abort(outlast: "Outlast", session: str) -> None:
    from outlast.jobs.control import ABORTED
    from outlast.store.errors import StoreDamaged
    from outlast.store.records import SET_BACK

    job, before = await outlast.job(session), None
    with suppress(StoreDamaged):
        before = await job.info()
    after = await job.abort()
    if after.notice not in after.reason and (
        after.notice.startswith(SET_BACK) or not before or after.notice != before.notice
    ):
        common.note(after.notice)
    if before and before.has_ended:
        common.note(f"The job had already ended ({before.state}).")
    elif after.reason == ABORTED.reason.text:
        common.note("Aborted. The session can be prompted again.")
    else:
        common.note(after.reason or f"The job is {after.state}.")


@click.command()
@common.session_argument
@common.with_sdk
async def compact(outlast: "Outlast", session: str) -> int:
    """Replace a session's context by a summary. The transcript stays."""
    job = await outlast.job(session)
    was_at_work = not (await job.info()).has_ended
    await job.compact()
    if was_at_work:
        common.note("Its next step will write the summary.")
        return 0
    info = await job.wait()
    common.note("Compacted." if info.state == "done" else f"Not compacted. {info.reason}")
    return 0 if info.state == "done" else 1


COMMANDS = [steer, send, suspend, resume, abort, compact]
