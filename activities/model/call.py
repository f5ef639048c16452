"""`call_model`: claim the step, ask the model, commit its reply."""

from contextlib import aclosing

from outlast.activities import faults
from outlast.activities.attempt import Attempt
from outlast.activities.host import Host
from outlast.activities.model import failures, provider
from outlast.activities.model.commit import commit
from outlast.activities.model.exchange import Completion, Prompt, ProviderError
from outlast.activities.model.live import LiveReply
from outlast.activities.model.opening import open_step
from outlast.activities.model.step import OpenStep, StepNote
from outlast.activities.model.system_prompt import system_prompt
from outlast.activities.tools.registry import offered
from outlast.contracts.steps import Reply, StepRef, Wait
from outlast.errors import ConfigError
from outlast.jobs import secrets
from outlast.models import Route, route
from outlast.transcript import Tokens


async def call_model(host: Host, ref: StepRef, as_of: int) -> Reply | Wait:
    step = await host.store.write(ref.session, open_step, ref, as_of)
    if not isinstance(step, OpenStep):
        return step
    faults.reach("model.claimed")
    attempt = Attempt(host.store, ref.session, step.claim)
    try:
        way = route(step.model, step.scope.settings, secrets.load(host.home, step.scope.job.secrets_id))
    except ConfigError as error:
        return await attempt.write(failures.record_failure, step, ProviderError("auth", str(error)), 0, 0)

    prompt = await _prompt(host, step)
    step = OpenStep(step.scope, step.claim, _with_estimate(step.note, way, prompt))
    await attempt.write(lambda tx: tx.ledger.record(step.claim, step.note, "sent"))
    live = LiveReply(attempt, step.note.reply_id)
    try:
        completion = await attempt.watch(_ask(way, prompt, step.note.position.key, live), pulse=live.flush)
    except ProviderError as error:
        return await attempt.write(failures.record_failure, step, error, live.received, len(way.api_keys))

    faults.reach("model.answered")
    reply = await attempt.write(commit, step, completion)
    faults.reach("model.committed")
    return reply


async def _prompt(host: Host, step: OpenStep) -> Prompt:
    agent = step.scope.agent
    return Prompt(
        system=system_prompt(step.scope),
        history=await host.histories.before(host.store, step.scope.session.id, step.note.reply_id),
        tools=offered(step.scope),
        calls_allowed=not step.note.last_step,
        temperature=agent.temperature,
        top_p=agent.top_p,
        options=agent.options,
    )


def _with_estimate(note: StepNote, way: Route, prompt: Prompt) -> StepNote:
    tokens = provider.estimate_tokens(prompt)
    costs = {"input_cost": way.cost(Tokens(input=tokens)), "cost_per_output_token": way.cost(Tokens(output=1))}
    return note.model_copy(update={"input_tokens": tokens, **costs})


async def _ask(way: Route, prompt: Prompt, key: int, live: LiveReply) -> Completion:
    api_key = way.api_keys[key % len(way.api_keys)] if way.api_keys else None
    async with aclosing(provider.stream(way, prompt, api_key)) as events:
        async for event in events:
            if isinstance(event, Completion):
                return event
            live.add(event)
    raise AssertionError("A stream ends with a completion or an error.")
