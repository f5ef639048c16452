"""`--max-time` while a command runs. Otherwise it is checked only before a model call, and a command may hang."""

import math
import time

from outlast.activities.tools.base import CallContext
from outlast.jobs import budgets
from outlast.store import Transaction

REACHED = "The job reached its time limit."
_LEAST_PAUSE_SECONDS = 0.5


class TimeLimit:
    def __init__(self, context: CallContext) -> None:
        self._context = context
        self._next_look = time.monotonic() + budgets.until_time_limit(context.scope.lineage)

    async def is_reached(self) -> bool:
        """The job's clock may have stood still meanwhile, or its limit been raised, so the store decides."""
        if time.monotonic() < self._next_look:
            return False
        session_id = self._context.scope.session.id
        left = await self._context.host.store.write(session_id, _hold_if_out_of_time, session_id)
        self._next_look = time.monotonic() + max(left, _LEAST_PAUSE_SECONDS)
        return left == 0


def _hold_if_out_of_time(tx: Transaction, session_id: str) -> float:
    at_work = [member for member in tx.sessions.lineage(session_id) if member.active and not member.standing.stop]
    if (left := budgets.until_time_limit(at_work) if at_work else math.inf) == 0:
        budgets.enforce(tx, session_id, steps=False)
    return left
