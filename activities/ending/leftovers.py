"""What a job's commands left running ends with the job, and is named."""

import asyncio
import shlex
from contextlib import suppress

import psutil

from outlast.activities.host import Host
from outlast.activities.keeper import Keeper, processes
from outlast.base.text import clean, one_line
from outlast.jobs import states
from outlast.store import Transaction
from outlast.store.session import Session

_MOST_NAMED = 5
_SWEEPS = 5


def may_exist(session: Session) -> bool:
    return bool(session.notes.background or session.notes.ran_commands)


async def end(host: Host, session: Session) -> None:
    """Safe to repeat."""
    await asyncio.gather(*(asyncio.to_thread(Keeper(host.home.calls / name).stop) for name in session.notes.background))
    strays: dict[str, None] = {}
    for _ in range(_SWEEPS):  # A process can fork while we look.
        found = await asyncio.to_thread(processes.of_sessions, host.home, [session.id])
        # If another attempt has ended the job meanwhile, these may belong to its next one.
        if not found or await host.store.read(lambda tx: tx.sessions.get(session.id).notes.step) != session.notes.step:
            break
        strays |= dict.fromkeys(filter(None, map(_command_line, found)))
        await asyncio.to_thread(processes.end, found)
    await host.store.write(session.id, _forget, session, list(strays))


def _command_line(process: psutil.Process) -> str:
    with suppress(psutil.Error):
        program, *arguments = process.cmdline() or [""]
        return one_line(clean(shlex.join([program.rpartition("/")[2], *arguments])), 60)
    return ""


def _forget(tx: Transaction, swept: Session, strays: list[str]) -> None:
    session = tx.sessions.get(swept.id)
    left = tuple(name for name in session.notes.background if name not in swept.notes.background)
    tx.sessions.set_notes(
        session.id, background=left, ran_commands=session.notes.ran_commands and session.notes.step != swept.notes.step
    )
    if strays:
        more = f", and {len(strays) - _MOST_NAMED} more" if len(strays) > _MOST_NAMED else ""
        notice = f"These were still running, and were ended with the job: {'; '.join(strays[:_MOST_NAMED])}{more}."
        states.give_notice(tx, session.id, notice)
