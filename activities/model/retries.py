"""The one retry layer: another key, a wait, the next model; then all of that again, for as long as patience lasts."""

from dataclasses import dataclass

from outlast.activities.model.exchange import FailureKind
from outlast.contracts.record import Record
from outlast.contracts.settings import Retries

_KEY_TROUBLE = ("auth", "quota", "rate_limit")
_MAY_PASS = ("transient", "rate_limit", "unreachable", "broken")
OUTAGES = ("transient", "rate_limit")
"""Time alone mends these."""


class Hope(Record):
    """Of the models and keys that have failed in this lap, the one that is worth trying again soonest."""

    model: int
    key: int
    at: int
    cause: str


class Position(Record):
    """Where a step stands in its search for a model that answers."""

    model: int = 0
    """An index into the chain: the session's model, then the agent's fallbacks."""
    key: int = 0
    models_tried: int = 0
    keys_tried: int = 0
    rounds: int = 0
    """How often this model has been waited for."""
    laps: int = 0
    """How often the whole chain has failed."""
    broken: int = 0
    """Replies that came and could not be used. They are billed, so patience does not cover them."""
    since: int = 0
    hope: Hope | None = None
    hopeless: tuple[int, ...] = ()
    """The models that later laps leave out."""


@dataclass(frozen=True)
class Failure:
    kind: FailureKind
    cause: str
    at: int
    asked_seconds: float | None = None


@dataclass(frozen=True)
class Retry:
    position: Position
    cause: str
    delay: float = 0.0


def after(failure: Failure, at: Position, models: int, keys: int, limits: Retries) -> Retry | None:
    """What to try after a failure, or None if nothing is left. Both lists are gone round from where they began."""
    delay = pause(failure, at, limits)
    at = at.model_copy(update={"since": at.since or failure.at, "broken": at.broken + (failure.kind == "broken")})
    hope = _hope(failure, at, delay, limits)
    if failure.kind in _KEY_TROUBLE and at.keys_tried + 1 < keys:
        moved = {"key": (at.key + 1) % keys, "keys_tried": at.keys_tried + 1, "hope": hope}
        return Retry(at.model_copy(update=moved), failure.cause)
    has_rounds = not at.laps and at.rounds + 1 < limits.attempts
    if failure.kind in _MAY_PASS and has_rounds and delay <= limits.max_delay_seconds:
        others = at.hope if at.hope and at.hope.model != at.model else None
        moved_on = {"rounds": at.rounds + 1, "keys_tried": 0, "hope": others}
        return Retry(at.model_copy(update=moved_on), failure.cause, delay)
    may_return = (hope and hope.model == at.model) or _may_pass(failure, at, delay, limits)
    hopeless = at.hopeless if may_return else (*at.hopeless, at.model)
    afresh = at.model_copy(update={"key": 0, "keys_tried": 0, "rounds": 0, "hope": hope, "hopeless": hopeless})
    for ahead in range(1, models - at.models_tried):
        if (model := (at.model + ahead) % models) not in hopeless:
            moved = {"model": model, "models_tried": at.models_tried + ahead}
            return Retry(afresh.model_copy(update=moved), failure.cause)
    if hope is None or not limits.patience_seconds or hope.at > at.since + limits.patience_seconds * 1000:
        return None
    again = {"model": hope.model, "key": hope.key, "models_tried": 0, "laps": at.laps + 1, "hope": None}
    return Retry(afresh.model_copy(update=again), hope.cause, max(0, hope.at - failure.at) / 1000)


def pause(failure: Failure, at: Position, limits: Retries) -> float:
    """Seconds until the model that has failed is worth trying again."""
    if failure.asked_seconds is not None:
        # Some go on naming a second or two all through a quota that lasts the day.
        return max(failure.asked_seconds, min(at.laps * limits.first_delay_seconds / 2, limits.max_delay_seconds))
    doublings = limits.attempts - 1 + at.laps if at.laps else at.rounds
    return float(min(limits.first_delay_seconds * 2 ** min(doublings, 30), limits.max_delay_seconds))


def _may_pass(failure: Failure, at: Position, delay: float, limits: Retries) -> bool:
    in_time = failure.kind in OUTAGES or (failure.kind == "broken" and at.broken < limits.attempts)
    return in_time and delay <= max(limits.max_asked_seconds or 0, limits.max_delay_seconds)


def _hope(failure: Failure, at: Position, delay: float, limits: Retries) -> Hope | None:
    if not _may_pass(failure, at, delay, limits):
        return at.hope
    own = Hope(model=at.model, key=at.key, at=failure.at + round(delay * 1000), cause=failure.cause)
    return at.hope if at.hope and at.hope.at < own.at else own
