"""The one retry layer: another key, then a wait, then the next model, then give up."""

from dataclasses import dataclass

from outlast.activities.model.exchange import ProviderError
from outlast.contracts.base import Record
from outlast.settings import Retries

_KEY_TROUBLE = ("auth", "quota", "rate_limit")
_MAY_PASS = ("transient", "rate_limit")


class Position(Record):
    """Where a step stands in its search for a model that answers."""

    model: int = 0
    """An index into the chain: the session's model, then the agent's fallbacks."""
    key: int = 0
    models_tried: int = 0
    keys_tried: int = 0
    rounds: int = 0
    """How often this model has been waited for."""


@dataclass(frozen=True)
class Retry:
    position: Position
    delay: float = 0.0


def after(error: ProviderError, at: Position, models: int, keys: int, limits: Retries) -> Retry | None:
    """What to try after a failure, or None if nothing is left. Both lists are gone round from where they began."""
    if error.kind in _KEY_TROUBLE and at.keys_tried + 1 < keys:
        return Retry(at.model_copy(update={"key": (at.key + 1) % keys, "keys_tried": at.keys_tried + 1}))
    if error.kind in _MAY_PASS and at.rounds + 1 < limits.attempts:
        backoff = min(limits.first_delay_seconds * 2 ** min(at.rounds, 30), limits.max_delay_seconds)
        delay = backoff if error.retry_after is None else error.retry_after
        if delay <= limits.max_delay_seconds:
            return Retry(at.model_copy(update={"rounds": at.rounds + 1, "keys_tried": 0}), delay)
    if at.models_tried + 1 < models:
        return Retry(Position(model=(at.model + 1) % models, models_tried=at.models_tried + 1))
    return None
