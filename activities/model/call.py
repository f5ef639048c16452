"""`call_model`: claim the step, ask the model, commit its reply."""

from contextlib import aclosing
from dataclasses import replace

from outlast import faults
from outlast.activities import isolation, observing
from outlast.activities.attempt import Attempt
from outlast.activities.host import Host
from outlast.activities.model import failures, provider
from outlast.activities.model.commit import commit
from outlast.activities.model.context import compaction, fitting, shortening
from outlast.activities.model.exchange import Completion, Prompt, ProviderError
from outlast.activities.model.live import LiveReply
from outlast.activities.model.opening import open_step
from outlast.activities.model.preparing import Unprepared, prepare
from outlast.activities.model.step import OpenStep
from outlast.activities.model.system_prompt import system_prompt
from outlast.activities.plugins import hooks
from outlast.activities.tools.registry import offered
from outlast.contracts.steps import Reply, StepRef, Wait
from outlast.errors import ConfigError
from outlast.jobs import secrets
from outlast.jobs.model_choice import check_price
from outlast.models import Route, route
from outlast.store import Transaction
from outlast.transcript import Tokens


async def call_model(host: Host, ref: StepRef, as_of: int) -> Reply | Wait:
    screened: dict[str, str] = {}
    while isinstance(
        step := await host.store.write(ref.session, open_step, host.home, ref, as_of, screened), Unprepared
    ):
        screened |= await prepare(host, step)
    if not isinstance(step, OpenStep):
        return step
    faults.reach("model.claimed")
    attempt = Attempt(host.store, ref.session, step.claim)
    await isolation.enter(host, attempt, step.scope.session)
    live, keys = LiveReply(attempt, step.note.reply_id), 0
    try:
        way = _route(host, step)
        fit, keys = await _fitted_prompt(host, step, way), len(way.api_keys)
        step = await attempt.write(_mark_sent, step, way, fit)
        asking = _ask(way, fit, step.note.position.key, live)
        with observing.model_call(step.scope.session, step.model, fit.prompt) as span:
            completion = await attempt.watch(asking, pulse=None if fit.summarises_through else live.flush)
            observing.replied(span, step.model, completion)
    except ProviderError as error:
        return await attempt.write(failures.record_failure, step, error, live.received, keys)

    if not fit.summarises_through:
        completion = await hooks.after_model(step.scope, step.claim.key, completion)
    faults.reach("model.answered")
    reply = await attempt.write(commit, step, completion)
    faults.reach("model.committed")
    return reply


def _route(host: Host, step: OpenStep) -> Route:
    try:
        return route(step.model, step.scope.settings, secrets.load(host.home, step.scope.job.secrets_id))
    except ConfigError as error:
        raise ProviderError("auth", str(error)) from None


async def _fitted_prompt(host: Host, step: OpenStep, way: Route) -> fitting.Fit:
    scope, agent = step.scope, step.scope.agent
    prompt = Prompt(
        system=system_prompt(scope),
        history=await host.histories.before(host.store, scope.session, step.note.reply_id),
        tools=offered(scope),
        calls_allowed=not step.note.last_step,
        temperature=agent.temperature,
        top_p=agent.top_p,
        options=agent.options,
    )
    prompt, settings = await hooks.before_model(scope, step.claim.key, step.model, prompt), scope.settings.compaction
    return fitting.fit(prompt, fitting.window(way, settings), scope.session.context, settings)


def _mark_sent(tx: Transaction, step: OpenStep, way: Route, fit: fitting.Fit) -> OpenStep:
    # Again here, since a tenant's limit, or the model of a job on a worker's clone, can change at any time.
    check_price(way, step.scope.job.budget.cost or (tx.team.account().spending_limit if tx.tenant else None))
    tokens = shortening.estimate(fit.prompt)
    costs = {"input_cost": way.cost(Tokens(input=tokens)), "cost_per_output_token": way.cost(Tokens(output=1))}
    note = step.note.model_copy(update={"input_tokens": tokens, "summarises_through": fit.summarises_through, **costs})
    note = note.model_copy(update={"window": way.context_limit})
    tx.ledger.record(step.claim, note, "sent")
    if fit.prunes_through:
        compaction.prune(tx, step.scope.session.id, fit.prunes_through)
    return replace(step, note=note)


async def _ask(way: Route, fit: fitting.Fit, key: int, live: LiveReply) -> Completion:
    api_key = way.api_keys[key % len(way.api_keys)] if way.api_keys else None
    async with aclosing(provider.stream(way, fit.prompt, api_key)) as events:
        async for event in events:
            if not isinstance(event, Completion):
                live.add(event)
            elif fit.summarises_through and not event.text.strip():
                raise ProviderError("transient", "The summary was empty.")
            else:
                return event
    raise AssertionError("A stream ends with a completion or an error.")
