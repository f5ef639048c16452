"""Steps that use the same model with the same key back off together.

The first to meet an outage leads: it tries again when its wait is over. The others queue behind that moment, each a
little later than the last, so that they learn from the leader and do not return all at once. The queue lasts only
as long as the leader's step, and until anyone gets a reply.
"""

import hashlib

from outlast.activities.model.retries import Failure
from outlast.activities.model.step import OpenStep
from outlast.base.ids import now_ms
from outlast.models import Route
from outlast.store import Transaction
from outlast.store.endpoints import Pause

_SPACING = 0.25
"""Between two steps of a queue, as a share of the first delay."""
_HEARSAY = "Another job has met this: "
_ACCOUNT_VARIABLES = ("AWS_PROFILE", "AWS_ACCESS_KEY_ID")


def note_answer(tx: Transaction, way: Route) -> None:
    tx.endpoints.add(_digest(way.address.url))


def note_reply(tx: Transaction, step: OpenStep, way: Route) -> None:
    note_answer(tx, way)
    tx.endpoints.note_answer(_name(step, way), now_ms())


def has_answered(tx: Transaction, way: Route) -> bool:
    return tx.endpoints.has(_digest(way.address.url))


def known_outage(tx: Transaction, step: OpenStep, way: Route) -> Failure | None:
    """One that is being sat out, as if this step had just met it."""
    pause, now = tx.endpoints.pause(_name(step, way)), now_ms()
    if pause is None or not _holds(tx, pause, now):
        return None
    is_own = pause.leader == step.claim.key
    # A server's error may be the fault of one request. It takes two to hold others up, and then only for one wait.
    if not (is_own or pause.is_of_key) and (step.note.failures or not pause.queued):
        return None
    cause = pause.cause if is_own else _HEARSAY + pause.cause
    return Failure("rate_limit" if pause.is_of_key else "transient", cause, now, (pause.until - now) / 1000)


def join(tx: Transaction, step: OpenStep, way: Route, failure: Failure, seconds: float) -> float:
    """Lead the queue or take a place in it. Returns how much longer than `seconds` this step is to wait."""
    name, limits = _name(step, way), step.scope.settings.retries
    pause, until = tx.endpoints.pause(name, to_change=True), failure.at + round(seconds * 1000)
    if pause is None or pause.leader == step.claim.key or not _holds(tx, pause, failure.at):
        is_of_key = failure.kind == "rate_limit"
        own = Pause(
            leader=step.claim.key,
            until=until,
            since=failure.at if is_of_key else step.note.position.since or failure.at,
            answered=pause.answered if pause else 0,
            cause=failure.cause.removeprefix(_HEARSAY),
            is_of_key=is_of_key,
        )
        tx.endpoints.set_pause(name, own)
        return 0.0
    tx.endpoints.set_pause(name, pause.model_copy(update={"queued": pause.queued + 1}))
    place = (pause.queued + 1) * limits.first_delay_seconds * _SPACING % limits.max_delay_seconds
    return min(max(0, pause.until - until) / 1000, limits.max_delay_seconds) + place


def _holds(tx: Transaction, pause: Pause, now: int) -> bool:
    leader = tx.ledger.find(pause.leader) if now < pause.until and pause.answered < pause.since else None
    return leader is not None and leader.state != "done"


def _name(step: OpenStep, way: Route) -> str:
    """Providers count their limits for each model."""
    account = way.key(step.note.position.key) or str([way.environment.get(name) for name in _ACCOUNT_VARIABLES])
    return _digest(f"{way.address.url} {way.address.model} {account} {way.headers}")


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:24]
