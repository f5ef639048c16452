"""Decides what a step sends: the context as it is, the context less old tool output, or a request for a summary."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from outlast.activities.model.context.shortening import (
    cautious_tokens_in,
    estimate,
    fixed_tokens,
    pruned,
    tokens_in,
    within,
)
from outlast.activities.model.context.summarising import summary_prompt
from outlast.activities.model.exchange import Prompt, ProviderError
from outlast.contracts.settings import Compaction
from outlast.contracts.transcript import Message, Tokens
from outlast.models import Route
from outlast.store.records import Context

# Shares of the room.
_FULL = 0.9
_ONE_STEP = 0.4
_RECENT = 0.25
_WORTH_PRUNING = 0.7
_HOPELESS = 0.8

# Of a server's count: as a share of its window, and of our estimate.
_BRIMFUL = 0.98
_FAR_TOO_FEW = 0.6
_LEAST_WINDOW = 1024

_MOST_RECENT_TOKENS = 40_000
_MOST_SUMMARIES_RUNNING = 2
_UNLIMITED = 10**9


@dataclass(frozen=True)
class Fit:
    prompt: Prompt
    prunes_through: str = ""
    summarises_through: str = ""


def window(way: Route, settings: Compaction) -> int:
    """The tokens that a request may have."""
    reply = way.output_room if settings.reserved is None else settings.reserved
    return min(way.input_limit or _UNLIMITED, (way.context_limit or _UNLIMITED) - reply)


def fit_for(way: Route, prompt: Prompt, context: Context, settings: Compaction) -> Fit:
    """A server that cuts a request without a word gives no second chance, so there the estimate errs high."""
    tokens = window(way, settings)
    if not way.cuts_silently:
        return fit(prompt, tokens, context, settings)
    room = _step_room(tokens, context)
    history = [within(item, room * tokens_in(item) // max(1, cautious_tokens_in(item))) for item in prompt.history]
    prompt = replace(prompt, history=history)
    density = max(context.density, (fixed_tokens(prompt) + sum(map(cautious_tokens_in, history))) / estimate(prompt))
    found = fit(prompt, tokens, context.but(density=density), settings)
    if (size := int(estimate(found.prompt) * density)) > (way.context_limit or _UNLIMITED):
        raise ProviderError(
            "full", f"The request has about {size:,} tokens, and the server would cut it to {tokens:,}."
        )
    return found


def check_nothing_was_cut(way: Route, prompt: Prompt, counted: Tokens) -> None:
    """Raises `ProviderError` if the server's count shows that it did not read all of the request."""
    sent, limit = counted.sent(), way.context_limit or _UNLIMITED
    if way.cuts_silently and (sent >= limit * _BRIMFUL or _LEAST_WINDOW <= sent < estimate(prompt) * _FAR_TOO_FEW):
        raise ProviderError("overflow", f"The server read only {sent:,} tokens of the request: its context is full.")


def fit(prompt: Prompt, tokens: int, context: Context, settings: Compaction) -> Fit:
    """Raises `ProviderError` if nothing can make the request fit."""
    step_room = _step_room(tokens, context)
    prompt = replace(prompt, history=[within(message, step_room) for message in prompt.history])
    room, size = min(int(tokens / context.density), context.ceiling or _UNLIMITED), estimate(prompt)
    if not context.summary_wanted and (size <= room * _FULL or not settings.auto):
        return Fit(prompt)

    recent = min(room * _RECENT, _MOST_RECENT_TOKENS)
    old = _all_but_recent(prompt.history, recent)
    if settings.prune and old and not context.summary_wanted:
        leaner = replace(prompt, history=pruned(prompt.history, old[-1].info.id))
        if estimate(leaner) <= room * _WORTH_PRUNING:
            return Fit(leaner, prunes_through=old[-1].info.id)

    fixed, latest = fixed_tokens(prompt), prompt.history[-1]
    irreducible = fixed + (tokens_in(latest) if latest.info.role == "user" else 0)
    if irreducible > room * _HOPELESS or context.summaries >= _MOST_SUMMARIES_RUNNING:
        if size <= room and not context.summary_wanted:
            return Fit(prompt)
        raise ProviderError(
            "full",
            f"There is room for about {room:,} tokens. The instructions and tools take {fixed:,}, and the rest "
            f"cannot be brought below {size - fixed:,}.",
        )
    if settings.preserve_recent_tokens is not None:
        old = _all_but_recent(prompt.history, min(recent, settings.preserve_recent_tokens))
    if context.summaries or context.summary_wanted or all(item.info.id == context.summary_id for item in old):
        old = prompt.history
    through = context.summarised_through if old[-1].info.id == context.summary_id else old[-1].info.id
    return Fit(replace(summary_prompt(old, room), without=prompt.without), summarises_through=through)


def _step_room(tokens: int, context: Context) -> int:
    """Not by the density, which moves with every reply: where a step is cut must stay put."""
    return int(min(tokens, context.ceiling or _UNLIMITED) * _ONE_STEP)


def _all_but_recent(history: Sequence[Message], tokens: float) -> Sequence[Message]:
    """A message is a whole step, so a call is never parted from its result. The last one always counts as recent."""
    count, used = len(history) - 1, tokens_in(history[-1])
    while count and (used := used + tokens_in(history[count - 1])) <= tokens:
        count -= 1
    return history[:count]
