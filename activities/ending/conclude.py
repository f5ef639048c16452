"""`conclude`: the agent would stop. End the job if nothing else is to come and its check passes."""

from dataclasses import dataclass

from outlast.activities import ground, isolation, observing
from outlast.activities.calls import protecting
from outlast.activities.clones import delivering
from outlast.activities.ending import leftovers, reminders
from outlast.activities.ending.check import run_check
from outlast.activities.ending.close_out import close_out
from outlast.activities.errands import Errand
from outlast.activities.host import Host
from outlast.base import faults, scratch
from outlast.base.home import Home
from outlast.base.ids import now_ms
from outlast.base.text import one_line
from outlast.contracts.reasons import NO_REASON, Reason, Why
from outlast.contracts.session import Outcome
from outlast.contracts.steps import Conclusion, StepRef, Wait
from outlast.jobs import endings, gaps, sleeping, states
from outlast.jobs.scope import Scope
from outlast.store import Transaction
from outlast.store.ledger import Effect
from outlast.store.session import Session
from outlast.workspaces.watching import Moment


@dataclass(frozen=True)
class _Leftovers:
    session: Session


@dataclass(frozen=True)
class _Protected:
    scope: Scope


_Task = Errand | _Leftovers | _Protected | isolation.Merge | Session
"""A session stands for delivering its result."""


async def conclude(host: Host, ref: StepRef, as_of: int) -> Conclusion | Wait:
    while True:
        match await host.store.write(ref.session, _decide, host.home, ref, as_of):
            case None:
                await close_out(host, ref.session)
            case Session() as root:
                await delivering.deliver(host, root)
            case Errand() as check:
                if wait := await run_check(host, check):
                    return wait
            case isolation.Merge() as merge:
                await isolation.merge_back(host, merge)
            case _Leftovers(session):
                await leftovers.end(host, session)
            case _Protected(scope):
                seen = await protecting.look(host, scope, Moment(ends_all=True), nearest=True)
                await host.store.write(ref.session, reminders.of_protected_files, scope.session, seen)
            case result:
                if isinstance(result, Conclusion) and result.outcome:
                    scratch.drop_if_empty(scratch.folder(host.home, ref.session))  # A subagent has none of its own.
                    await observing.job_ended(host, ref.session)
                faults.reach("job.concluded")
                return result


def _decide(tx: Transaction, home: Home, ref: StepRef, as_of: int) -> Conclusion | Wait | _Task | None:
    """None if the session is to be closed out first."""
    ground.check(home, tx.sessions.lineage(ref.session))
    session = tx.sessions.get(ref.session)
    if session.standing.stop:
        return None
    if not session.active:
        return _conclusion(tx, ref.session)
    scope = Scope.of(tx, ref.session)
    check = tx.ledger.find(_key(session, "check"), as_of)
    if check and check.state != "done":
        return _go_on_checking(tx, scope, check, as_of)
    merge = tx.ledger.find(_key(session, "merge"), as_of) if session.worktree or session.merged else None
    if merge and merge.state != "done":
        return isolation.Merge(scope, tx.ledger.claim(merge, as_of))
    is_due = session.notes.reply_due or session.notes.context.summary_wanted or tx.inbox.waiting(ref.session)
    if session.notes.step >= ref.step or is_due or tx.ledger.has_open(ref.session):
        return _conclusion(tx, ref.session)
    working = [child.title for child in tx.sessions.subtree(ref.session, active=True)[1:]]
    if scope.held or working:
        return states.wait(tx, ref.session, f"Waiting for {', '.join(working)}" if working else "")
    if session.standing.ended_as:
        endings.end(tx, session.id, session.standing.ended_as.state, session.standing.ended_as.reason)
        return _conclusion(tx, ref.session)
    if reminders.of_todos(tx, scope) or reminders.of_answer(tx, session):
        return None if tx.sessions.get(ref.session).standing.stop else _conclusion(tx, ref.session)
    return _finish(tx, scope, check, merge, as_of)


def _go_on_checking(tx: Transaction, scope: Scope, check: Effect, as_of: int) -> Conclusion | Wait | Errand:
    session = scope.session
    if session.sleep_of(check.key) and not check.in_flight:
        if tx.inbox.waiting(session.id) or not session.terms.until:  # What comes of an input is checked anew.
            tx.ledger.finish(tx.ledger.claim(check, as_of))
            sleeping.end(tx, session.id, check.key)
            return _conclusion(tx, session.id)
        if wait := states.wait(tx, session.id) if scope.held else sleeping.goes_on(tx, check):
            return wait
    if check.in_flight:
        tx.sessions.set_notes(session.id, check_recoveries=(*session.notes.check_recoveries, now_ms()))
        tx.sessions.announce(session.id)
    return Errand(scope, check, tx.ledger.claim(check, as_of), session.terms.until or "")


def _finish(
    tx: Transaction, scope: Scope, check: Effect | None, merge: Effect | None, as_of: int
) -> Conclusion | _Task:
    """The agent has nothing more to do. Each of these is seen to in turn, and then the job is done."""
    session = scope.session
    until = session.terms.until
    # A check that fails leaves an input, so one that is done and left none has passed.
    if until and check is None:
        check = tx.ledger.plan(_key(session, "check"), session.id, "check")
        states.set_state(tx, session.id, "running", Why.CHECKING.because(f"Checking: {until}"))
        return Errand(scope, check, tx.ledger.claim(check, as_of), until)
    if leftovers.may_exist(session):
        return _Leftovers(session)
    if session.notes.watched_step != session.notes.step and any(item.session == session for item in scope.wardens):
        return _Protected(scope)
    if session.worktree and session.is_subagent and merge is None:
        merge = tx.ledger.plan(_key(session, "merge"), session.id, "merge")
        return isolation.Merge(scope, tx.ledger.claim(merge, as_of))
    if delivering.is_owed(session):
        return session
    endings.end(tx, session.id, "done", _how_it_went(tx, session))
    return _conclusion(tx, session.id)


def _how_it_went(tx: Transaction, session: Session) -> Reason:
    passed = [f"The check passed: {session.terms.until}"] * bool(session.terms.until)
    own = [session.notes.merge_report] * bool(session.worktree and session.is_subagent)
    if unmerged := own + gaps.unmerged_below(tx, session.id):
        return Why.NOT_MERGED.because("\n".join(passed + unmerged))
    return Why.CHECK_PASSED.because(passed[0]) if passed else NO_REASON


def _key(session: Session, kind: str) -> str:
    return f"{session.id}-{kind}-{session.notes.step}"


def _conclusion(tx: Transaction, session_id: str) -> Conclusion:
    session, status = tx.sessions.get(session_id), states.status(tx, session_id)
    outcome = None
    if session.standing.state in ("done", "failed", "aborted"):
        preview = one_line(endings.last_words(tx, session_id), 500)
        outcome = Outcome(
            state=session.standing.state,
            reason=status.reason,
            reason_code=status.reason_code,
            preview=preview,
            cost=status.cost,
        )
    return Conclusion(outcome=outcome, status=status)
