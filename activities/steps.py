"""What taking a step involves, whether Temporal or a plain loop asks for it."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from outlast.activities import setbacks
from outlast.activities.clones import building
from outlast.activities.ending.writing_off import write_off
from outlast.activities.ground import Behind, NotBuilt
from outlast.activities.host import Host
from outlast.base.errors import OutlastError
from outlast.base.text import clean, one_line
from outlast.contracts.reasons import Why
from outlast.contracts.steps import CallRef, StepRef, Wait
from outlast.jobs import states
from outlast.store import Fenced, Transaction
from outlast.store.errors import StoreDamaged

Ref = TypeVar("Ref", StepRef, CallRef)
Result = TypeVar("Result")

_HINDRANCES = 3


async def take(step: Callable[[Host, Ref, int], Awaitable[Result]], host: Host, ref: Ref, as_of: int) -> Result:
    for _ in range(_HINDRANCES):
        try:
            return await step(host, ref, as_of)
        except Behind:
            await setbacks.check(host, ref.session)
        except NotBuilt as missing:
            await building.ensure(host, missing.root_id)
        except Fenced:
            pass  # By a stop, which the next look reports; or by a later attempt, and then it is fenced again.
    return await step(host, ref, as_of)


async def give_up(host: Host, session_id: str, error: Exception) -> Wait:
    """A fault that trying again does not mend must be seen, not retried for ever. Nor may it hold up a stop."""
    reason = clean(str(error))
    if not isinstance(error, OutlastError):
        reason = f"outlast itself failed ({type(error).__name__}: {one_line(reason, 200)}). The worker's log has more."
    if await host.store.read(lambda tx: tx.sessions.get(session_id).standing.stop):
        await write_off(host, session_id, reason)
        return Wait(status=await host.store.read(states.status, session_id), seconds=0.1)
    try:
        return await host.store.write(session_id, suspend_for, session_id, reason)
    except StoreDamaged:
        return await host.store.write(session_id, _suspend_alone, session_id, reason)


def suspend_for(tx: Transaction, session_id: str, reason: str) -> Wait:
    states.hold(tx, session_id, Why.ERROR.because(reason))
    return _suspend_alone(tx, session_id, reason)


def _suspend_alone(tx: Transaction, session_id: str, reason: str) -> Wait:
    """It reads no other record of the tree."""
    tx.sessions.set_standing(session_id, hold=Why.ERROR.because(reason))
    states.set_state(tx, session_id, "suspended", Why.ERROR.because(reason))
    return Wait(status=states.status(tx, session_id))
