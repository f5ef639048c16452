"""What a step would send, before it is fitted into the window."""

from collections.abc import Sequence
from itertools import pairwise

from outlast.activities.host import Host
from outlast.activities.model import concessions
from outlast.activities.model.context import small
from outlast.activities.model.exchange import Prompt
from outlast.activities.model.step import OpenStep
from outlast.activities.model.system_prompt import system_prompt
from outlast.activities.plugins import hooks
from outlast.activities.tools.registry import offered
from outlast.ids import now_ms
from outlast.models import Route
from outlast.transcript import Message

# Between the provider's two caches, less a margin for the step that comes close.
_TOO_SLOW_FOR_THE_SHORT_CACHE_MS = range(270_000, 3_600_000)


async def prompt_for(host: Host, step: OpenStep, way: Route) -> Prompt:
    scope, agent, is_small = step.scope, step.scope.agent, small.applies_to(way)
    history = await host.histories.before(host.store, scope.session, step.note.reply_id)
    prompt = Prompt(
        system=system_prompt(scope, short=is_small),
        history=history,
        tools=small.essential(offered(scope), agent) if is_small else offered(scope),
        calls_allowed=not step.note.last_step,
        temperature=agent.temperature,
        top_p=agent.top_p,
        options=agent.options,
        cache_key=scope.session.id,
        slow=is_slow(history, now_ms()),
    )
    return concessions.applied(await hooks.before_model(scope, step.claim.key, step.model, prompt), step.settled)


def is_slow(history: Sequence[Message], now: int) -> bool:
    """Whether the hour-long cache pays. It costs 0.75 of the input price more for each token, once; a miss of the short
    one costs 1.15 for every token so far. So it pays in a context in which one step comes too late.
    """
    began = [*(message.info.time.created for message in history if message.info.role == "assistant"), now]
    return any(later - earlier in _TOO_SLOW_FOR_THE_SHORT_CACHE_MS for earlier, later in pairwise(began))
