"""What a job has used, and whether it may use more."""

import math

from outlast.ids import now_ms
from outlast.store import Transaction
from outlast.store.records import Session, Usage


def charge(tx: Transaction, session_id: str, usage: Usage) -> None:
    tx.sessions.change(session_id, usage=tx.sessions.get(session_id).usage + usage)
    for session in tx.sessions.lineage(session_id):
        tx.sessions.change(session.id, tree_usage=session.tree_usage + usage)
    if tx.tenant and usage.cost:
        tx.team.spend(usage.cost)


def exhausted(tx: Transaction, root: Session, *, steps: bool = True) -> str | None:
    """Which limit the job has reached, if any."""
    assert root.job is not None
    account = tx.team.account() if tx.tenant else None
    if account and account.spending_limit is not None and account.spent >= account.spending_limit:
        return f"The tenant's spending limit of ${account.spending_limit:.4g} is used up. An operator can raise it."
    budget, before, total = root.job.budget, root.job.baseline, root.tree_usage
    for flag, amount, limit, used in (
        ("--max-cost", "${:.4g}", budget.cost, total.cost - before.cost),
        ("--max-tokens", "{:,.0f} tokens", budget.tokens, total.tokens.count() - before.tokens.count()),
        ("--max-steps", "{:,.0f} steps", budget.steps if steps else None, total.steps - before.steps),
        ("--max-time", "{:,.0f} seconds", budget.seconds, root.clock.seconds(now_ms())),
    ):
        if limit is not None and used >= limit:
            return (
                f"The budget of {amount.format(limit)} is used up ({amount.format(used)} so far). "
                f"Resume with a higher {flag}."
            )
    return None


def seconds_left(session: Session) -> float | None:
    """Until a subagent's deadline. None while its clock stands still."""
    if not session.assignment or session.assignment.seconds is None or not session.clock.ticks or session.stop:
        return None
    return max(0.0, session.assignment.seconds - session.clock.seconds(now_ms()))


def job_seconds_left(root: Session) -> float:
    limit = root.job.budget.seconds if root.job else None
    return math.inf if limit is None else max(0.0, limit - root.clock.seconds(now_ms()))
