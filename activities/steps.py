"""What taking a step involves, whether Temporal or a plain loop asks for it."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from outlast.activities.clones import building
from outlast.activities.ground import NotBuilt
from outlast.activities.host import Host
from outlast.contracts.steps import CallRef, StepRef, Wait
from outlast.errors import OutlastError
from outlast.jobs import states
from outlast.store import Fenced, Transaction
from outlast.text import clean, one_line

Ref = TypeVar("Ref", StepRef, CallRef)
Result = TypeVar("Result")


async def take(step: Callable[[Host, Ref, int], Awaitable[Result]], host: Host, ref: Ref, as_of: int) -> Result:
    try:
        return await step(host, ref, as_of)
    except NotBuilt as missing:
        await building.ensure(host, missing.root_id)
        return await step(host, ref, as_of)
    except Fenced:
        # By a stop, which a second look reports; or by a later attempt, and then it is fenced again.
        return await step(host, ref, as_of)


def suspend_for(tx: Transaction, session_id: str, error: Exception) -> Wait:
    """A fault that trying again does not mend must be seen, not retried for ever."""
    reason = str(error)
    if not isinstance(error, OutlastError):
        reason = f"outlast itself failed ({type(error).__name__}: {one_line(reason, 200)}). The worker's log has more."
    tx.sessions.change(session_id, hold=clean(reason))
    states.refresh(tx, session_id, informed=True)
    states.set_state(tx, session_id, "suspended", clean(reason))
    return Wait(status=states.status(tx, session_id))
