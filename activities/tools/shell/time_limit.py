"""`--max-time` while a command runs. Otherwise it is checked only before a model call, and a command may hang."""

import math
import time

from outlast.activities.tools.base import CallContext
from outlast.jobs import budgets, states
from outlast.store import Transaction

REACHED = "The job reached its time limit."
_LEAST_PAUSE_SECONDS = 0.5


class TimeLimit:
    def __init__(self, context: CallContext) -> None:
        self._context = context
        self._next_look = time.monotonic() + budgets.job_seconds_left(context.scope.root)

    async def is_reached(self) -> bool:
        """The job's clock may have stood still meanwhile, or its limit been raised, so the store decides."""
        if time.monotonic() < self._next_look:
            return False
        root_id = self._context.scope.root.id
        left = await self._context.host.store.write(root_id, _hold_if_out_of_time, root_id)
        self._next_look = time.monotonic() + max(left, _LEAST_PAUSE_SECONDS)
        return left == 0


def _hold_if_out_of_time(tx: Transaction, root_id: str) -> float:
    root = tx.sessions.get(root_id)
    if (left := budgets.job_seconds_left(root) if root.active and not root.stop else math.inf) == 0:
        tx.sessions.change(root_id, hold=budgets.exhausted(tx, root))
        states.refresh(tx, root_id)
    return left
