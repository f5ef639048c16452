"""`call_model`: claim the step, ask the model, commit its reply."""

import asyncio
from contextlib import aclosing
from dataclasses import replace

from outlast import faults
from outlast.activities import isolation, observing
from outlast.activities.attempt import Attempt
from outlast.activities.host import Host
from outlast.activities.model import concessions, failures, provider
from outlast.activities.model.commit import commit
from outlast.activities.model.context import compaction, fitting, shortening, small
from outlast.activities.model.exchange import Completion, Prompt, ProviderError
from outlast.activities.model.false_endings import false_ending
from outlast.activities.model.live import LiveReply
from outlast.activities.model.opening import open_step
from outlast.activities.model.preparing import Unprepared, prepare
from outlast.activities.model.prompting import prompt_for
from outlast.activities.model.step import OpenStep
from outlast.activities.plugins import hooks
from outlast.contracts.steps import Reply, StepRef, Wait
from outlast.errors import ConfigError
from outlast.jobs import secrets, states
from outlast.jobs.model_choice import check_price
from outlast.models import Route, local, route
from outlast.models.prices import Metered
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
    live = LiveReply(attempt, step.note.reply_id)
    way: Route | None = None
    prompt: Prompt | None = None
    try:
        way = await _route(host, attempt, step)
        prompt = await prompt_for(host, step, way)
        offer = concessions.applied(prompt, step.on_trial)
        fit = fitting.fit_for(way, offer, step.scope.session.context, step.scope.settings.compaction)
        if isinstance(sent := await attempt.write(_mark_sent, step, way, fit), Wait):
            return sent
        step, asking = sent, _ask(sent, way, fit, live)
        with observing.model_call(step.scope.session, step.model, fit.prompt) as span:
            completion = await attempt.watch(asking, pulse=None if fit.summarises_through else live.flush)
            observing.replied(span, step.model, completion)
    except ProviderError as error:
        if way:
            local.forget(way)
        bargain = concessions.next_offer(error, way, prompt, step.note.bargain) if way and prompt else None
        return await attempt.write(failures.record_failure, step, failures.Failed(error, way, live.received, bargain))

    if not fit.summarises_through:
        completion = await hooks.after_model(step.scope, step.claim.key, completion)
    faults.reach("model.answered")
    reply = await attempt.write(commit, step, way, completion, false_ending(step, fit.prompt, completion))
    faults.reach("model.committed")
    return reply


async def _route(host: Host, attempt: Attempt, step: OpenStep) -> Route:
    try:
        way = route(step.model, step.scope.settings, secrets.load(host.home, step.scope.job.secrets_id))
    except ConfigError as error:
        raise ProviderError("auth", str(error)) from None
    if local.is_asked(way):
        way = local.as_last_served(way) or await attempt.watch(asyncio.to_thread(local.as_served, way))
    return concessions.rerouted(way, [*step.settled, *step.on_trial])


def _mark_sent(tx: Transaction, step: OpenStep, way: Route, fit: fitting.Fit) -> OpenStep | Wait:
    session = tx.sessions.get(step.scope.session.id)
    # Again here, since a tenant's limit, or the model of a job on a worker's clone, can change at any time.
    check_price(way, step.scope.job.budget.cost or (tx.team.account().spending_limit if tx.tenant else None))
    if not session.insists and (deferred := failures.defer(tx, step, way)):
        return deferred
    tokens = shortening.estimate(fit.prompt)
    with_input, with_one_more = (way.cost(Metered(Tokens(input=tokens, output=output))) or 0.0 for output in (0, 1))
    note = step.note.but(
        input_tokens=tokens,
        input_cost=with_input,
        cost_per_output_token=with_one_more - with_input,
        unpriced=way.tariff is None,
        summarises_through=fit.summarises_through,
        window=way.context_limit,
    )
    tx.ledger.record(step.claim, note, "sent")
    if fit.prunes_through:
        compaction.prune(tx, session.id, fit.prunes_through)
    if way.context_limit != session.context.window and (notice := small.notice(way)):
        tx.sessions.change(session.id, notice=notice)
        tx.sessions.announce(session.id)
    if session.outage or session.insists:
        tx.sessions.change(session.id, outage="", insists=False)
        states.refresh(tx, session.id)
    return replace(step, note=note)


async def _ask(step: OpenStep, way: Route, fit: fitting.Fit, live: LiveReply) -> Completion:
    async with aclosing(provider.stream(way, fit.prompt, way.key(step.note.position.key))) as events:
        async for event in events:
            if isinstance(event, Completion):
                _check(step, way, fit, event)
                return event
            live.add(event)
    raise AssertionError("A stream ends with a completion or an error.")


def _check(step: OpenStep, way: Route, fit: fitting.Fit, completion: Completion) -> None:
    """Raises `ProviderError` for a reply that is whole, and of no use."""
    try:
        fitting.check_nothing_was_cut(way, fit.prompt, completion.tokens)
        if fit.summarises_through and completion.finish == "content-filter":
            raise ProviderError("rejected", f"The model refused to summarise the context ({completion.refusal}).")
        if fit.summarises_through and not completion.text.strip():
            raise ProviderError("broken", "The summary was empty.")
        # A model that has nothing to say twice is asked for its answer. If that does not help either, it is broken.
        is_worth_a_word = step.note.position.broken == 1 and not step.scope.session.false_endings
        if completion.finish == "stop" and not completion.text and not is_worth_a_word:
            raise ProviderError("broken", "The reply was empty.")
    except ProviderError as error:
        error.used = Metered(completion.tokens)
        raise
