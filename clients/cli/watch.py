"""Following a job from a terminal or a script, until it ends or needs someone who is not there."""

import asyncio
import json
import signal
from collections.abc import Sequence
from contextlib import aclosing, suppress

import click

from outlast.clients.cli.asking import ask
from outlast.clients.cli.commands.common import is_interactive, note
from outlast.clients.cli.exits import Exit
from outlast.clients.cli.output.json_lines import JsonLines
from outlast.clients.cli.output.narration import Narration
from outlast.clients.cli.output.pi_events import PiEvents
from outlast.clients.cli.output.progress import PlaybookProgress
from outlast.clients.cli.output.terminal import err, out, styled
from outlast.clients.cli.waiting import exit_code
from outlast.clients.sdk import Job, Outlast, PartUpdate, PendingRequest, SessionInfo, UsageError
from outlast.contracts.reasons import Why
from outlast.contracts.transcript import Part


async def watch(outlast: Outlast, job: Job, output_format: str, *, owner: bool, earlier: Sequence[Part] = ()) -> int:
    """Ctrl-C suspends the job of an `owner`, and leaves that of an onlooker running."""
    started = await job.info()
    view = _view(output_format, started, earlier)
    watching = asyncio.create_task(_watch(outlast, job, view))
    loop = asyncio.get_running_loop()
    loop.add_signal_handler(signal.SIGINT, watching.cancel)
    await asyncio.wait([watching])
    loop.remove_signal_handler(signal.SIGINT)
    if not watching.cancelled():
        info = watching.result().model_copy(update={"recap": await job.recap()})
        left_behind = owner and info.direct
        view.close(info, await job.pending() if info.pending and not left_behind else [])
        if left_behind:
            advice = " --auto allows whatever would ask." if info.reason_code == Why.APPROVAL else ""
            note(f"A --direct job cannot wait for anyone, so it ends here.{advice}")
        if output_format == "answer" and info.state == "done":
            click.echo(json.dumps(await job.result(), ensure_ascii=False))
        return exit_code([info])
    if isinstance(view, JsonLines):
        view.flush()
    if isinstance(view, Narration):
        view.end_line()
    if owner and started.direct:
        return Exit.FAILED
    if not owner:
        note(f"\nThe job goes on. To watch again: outlast attach {job.id}")
        return Exit.INTERRUPTED
    await job.suspend()
    note(f"\nSuspended: what is in flight finishes, and nothing new begins.\n  outlast resume {job.id} --attach")
    note(f"  outlast abort {job.id}")
    return Exit.NEEDS_A_PERSON


async def said_so_far(job: Job) -> list[Part]:
    """For `watch`, before a playbook is resumed: its script may start from the top, and say it all again."""
    parts = []
    if (await job.info()).progress:
        async with aclosing(job.follow()) as updates:
            async for update in updates:
                if isinstance(update, PartUpdate):
                    parts.append(update.part)
                elif isinstance(update, SessionInfo) and update.id == job.id:
                    break
    return parts


def _view(output_format: str, session: SessionInfo, earlier: Sequence[Part]) -> Narration | JsonLines | PiEvents:
    if output_format in ("json", "pi"):
        return JsonLines(session.id) if output_format == "json" else PiEvents(session)
    words = err if output_format == "answer" else out
    return PlaybookProgress(session.id, words, earlier) if session.progress else Narration(session.id, words)


async def _watch(outlast: Outlast, job: Job, view: Narration | JsonLines | PiEvents) -> SessionInfo:
    if isinstance(view, Narration):
        info = await job.info()
        link = None if info.direct or info.host else job.workflow_url
        facts = [info.agent, str(info.model).strip("/"), info.host, link or info.id]
        err.print(styled((" · ".join(filter(None, facts)), "dim")))
    async for update in job.follow():
        view.show(update)
        if isinstance(update, SessionInfo) and update.id == job.id and update.state != "running":
            if not (update.pending and isinstance(view, Narration) and is_interactive()):
                return update
            view.end_line()
            try:
                await _decide_here(outlast, job)
            except EOFError:
                return update
    raise AssertionError("A follow ends with the session's last state.")


async def _decide_here(outlast: Outlast, job: Job) -> None:
    for request in (await job.pending())[:1]:
        asker = "" if request.session_id == job.id else (await (await outlast.job(request.session_id)).info()).title
        asking = asyncio.create_task(ask(outlast, request, asker))
        try:
            while not (await asyncio.wait([asking], timeout=0.3))[0]:
                if not await _is_pending(job, request) and not (await asyncio.wait([asking], timeout=0.3))[0]:
                    note("\n  It was decided elsewhere.")
                    return
            with suppress(UsageError):  # Decided elsewhere, and otherwise, at the same moment.
                asking.result()
        finally:
            asking.cancel()


async def _is_pending(job: Job, request: PendingRequest) -> bool:
    return request.id in (await job.info()).pending
