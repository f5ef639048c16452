"""`run_script`: hand the script the results that have come, and store the calls that it makes next."""

import asyncio
from dataclasses import dataclass

from outlast.activities import ground, setting_up
from outlast.activities.errands import Errand
from outlast.activities.host import Host
from outlast.activities.playbooks import place, queue
from outlast.activities.playbooks.book import Book
from outlast.activities.playbooks.going_on import go_on, reply
from outlast.activities.playbooks.planning import Plan, completed
from outlast.activities.playbooks.playing import FIRST_JOBS, FUNCTIONS, Played, play
from outlast.activities.playbooks.tools.jobs import Ask
from outlast.base import faults
from outlast.base.home import Home
from outlast.contracts.playbook import Script
from outlast.contracts.reasons import Why
from outlast.contracts.steps import Reply, StepRef, Wait
from outlast.jobs import budgets, control, inputs, states
from outlast.jobs.scope import Scope
from outlast.store import Transaction
from outlast.store.records import Ending, Play, Stop
from outlast.store.session import Session


@dataclass(frozen=True)
class _Open:
    session: Session
    script: Script


async def run_script(host: Host, ref: StepRef, as_of: int) -> Reply | Wait:
    while True:
        opened = await host.store.write(ref.session, _open_script, host.home, ref.session, as_of)
        if isinstance(opened, Errand):
            await setting_up.run(host, opened)
            continue
        if not isinstance(opened, _Open):
            return opened
        session, book = opened.session, Book(host.store, ref.session, opened.session.notes.play)
        played = await play(opened.script, session.id, book, *await asyncio.to_thread(place.load, host.home, session))
        faults.reach("script.played")
        is_stored, told = await host.store.write(session.id, _commit_script, host.home, opened, book, played)
        if is_stored and played.dump:
            played.place.revision = session.notes.play.revision + 1
            await asyncio.to_thread(place.save, host.home, session.id, played.place, played.dump)
        if told:
            return told


def _open_script(tx: Transaction, home: Home, session_id: str, as_of: int) -> _Open | Errand | Reply | Wait:
    ground.check(home, tx.sessions.lineage(session_id))
    session = tx.sessions.get(session_id)
    arrived = tx.inbox.waiting(session_id)
    if session.standing.stop or not session.active or not (arrived or session.notes.reply_due):
        return reply(tx, session_id)
    if setup := setting_up.under_way(tx, session, as_of):
        return setup
    budgets.enforce(tx, session_id)
    if (scope := Scope.of(tx, session_id)).held:
        return states.wait(tx, session_id)
    if setup := setting_up.begin(tx, scope, as_of):
        return setup
    if arrived:
        inputs.admit(tx, session_id, arrived)
        _begin_run(tx, session_id)
    plan, session = Plan(tx, session_id), tx.sessions.get(session_id)
    assert session.terms.script_id is not None
    script = tx.blobs.load(session.terms.script_id, Script)
    queue.settle(plan)
    return go_on(plan, home, script) if plan.play.ending_id else _Open(tx.sessions.get(session_id), script)


def _begin_run(tx: Transaction, session_id: str) -> None:
    """From the top. What has succeeded is not done again, and what has failed is."""
    notes = tx.sessions.get(session_id).notes
    kept = {"turns", "jobs_in_use", "jobs_in_hand", "has_stage", "has_warned"}
    anew = Play(run=notes.prompt_id, revision=notes.play.revision + 1, **notes.play.model_dump(include=kept))
    # A check is known by its step, and the last run's must not pass for this one's.
    step = notes.step + bool(notes.step and tx.sessions.get(session_id).terms.until)
    tx.sessions.set_notes(session_id, play=anew, step=step)


def _commit_script(
    tx: Transaction, home: Home, opened: _Open, book: Book, played: Played
) -> tuple[bool, Reply | Wait | None]:
    """Whether it was stored, and unless the script is to be run again at once, what the workflow is told."""
    scope = Scope.of(tx, opened.session.id)
    session, was = scope.session, opened.session.notes.play
    if session.notes.play != was or session.standing.stop or not session.active or tx.inbox.waiting(session.id):
        return False, None
    plan, at = Plan(tx, session.id), played.place
    queue.settle(plan)  # No workflow waits for a call that ended while the script ran, if a former run began it.
    if lines := played.lines[max(0, len(played.lines) - (at.said - was.said)) :]:
        plan.say("\n".join(lines))
    for known in book.changed.values():
        tx.script_calls.put(session.id, known)
    awaited = set(filter(None, map(book.part_of, at.wanted.values())))
    for call in book.to_start if played.dump else ():
        arguments = completed(scope, call.function, call.name, call.arguments, is_shipped=opened.script.is_shipped)
        part_id = queue.enter(plan, arguments) if call.function == queue.TOOL else plan.call(call.function, arguments)
        tx.script_calls.put(session.id, book.begun(call, part_id))
        awaited.add(part_id)
    _drop_unwanted(plan, awaited, played.ending)
    ending_id = tx.blobs.put(played.ending.model_dump_json()) if played.ending else ""
    said = max(at.said, was.said)
    plan.set_play(revision=was.revision + 1, turns=book.turns, said=said, progress=at.progress, ending_id=ending_id)
    tx.sessions.announce(session.id)
    if played.dump and not was.has_warned and len(at.first_jobs) == FIRST_JOBS and all(at.first_jobs.values()):
        _warn(plan, scope, list(at.first_jobs.values()))
        return True, None
    return True, None if played.dump and not awaited <= plan.open.keys() else go_on(plan, home, opened.script)


def _drop_unwanted(plan: Plan, awaited: set[str], ending: Ending | None) -> None:
    """What has had no effect yet. The jobs that wait to land outlast a script that fails."""
    entries = queue.waiting(plan)
    kept = {entry.call for entry in entries.values()} | (set() if ending else awaited)
    for part_id, call in list(plan.open.items()):
        if part_id in entries:
            is_unwanted = not (part_id in awaited or entries[part_id].call or (ending and ending.is_failure))
        else:
            only_waits = call.part.tool == Ask.name or plan.tx.sessions.get(plan.session_id).sleep_of(part_id)
            is_idle = call.effect.state == "planned" and bool(call.effect.note is None or only_waits)
            is_unwanted = is_idle and call.part.tool in FUNCTIONS and part_id not in kept
        if is_unwanted:
            plan.close(part_id, "It was not carried out, since the playbook no longer asks for that.")
            states.refresh(plan.tx, plan.session_id)


def _warn(plan: Plan, scope: Scope, causes: list[str]) -> None:
    tx, session = plan.tx, scope.session
    plan.set_play(has_warned=True)
    reason = Why.JOBS_FAILING.because("\n  ".join([f"The first {FIRST_JOBS} jobs have all failed:", *causes]))
    if scope.unattended:
        control.stop(tx, session.id, Stop(state="failed", reason=reason))
    else:
        states.hold(tx, session.id, reason)
