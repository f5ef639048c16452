"""Whatever changes the start of a request, the provider still takes it."""

import itertools
import json

import pytest

from outlast.clients.demo.scripted import Reply
from tests.releases.sites import HomeSite
from tests.releases.stories import PROVIDERS
from tests.releases.thaw import thaw
from tests.support.providers import (
    SIGNED,
    StrictProviders,
    format_of,
    has_tools,
    model_of,
    refusal,
    repeated_share,
    tool_results,
)
from tests.support.providers.bench import MODELS, retry_notices
from tests.support.providers.readers import user_texts
from tests.support.scripts import bash, call

OLD_CLAUDE = "anthropic/claude-haiku-4-5#high"
OTHERS = [
    *MODELS.values(),
    OLD_CLAUDE,
    "mistral/mistral-large-latest",
    "moonshotai/kimi-k3",
    "gateway/gemini-3.8-flash",
]
WINDOW = 40_000


def thoughtful(action=None):
    return Reply("Looking.", [action or bash("echo marker")], reasoning="A private thought.")


def signatures_in(request):
    return json.dumps(request.body).count(SIGNED)


@pytest.mark.parametrize("first", MODELS.values())
async def test_any_other_model_can_take_over_and_gets_none_of_the_reasoning(providers, first):
    job = await providers.run(first, thoughtful())
    for other in (model for model in OTHERS if model != first):
        await providers.run(other, session=job.id)
        foreign = json.dumps(providers.requests[-1].body)
        assert "marker" in foreign and SIGNED not in foreign and "private thought" not in foreign


@pytest.mark.parametrize(("first", "second"), list(itertools.pairwise([*OTHERS, OTHERS[0]])))
async def test_a_fallback_in_the_middle_of_a_turn(providers, first, second):
    def down_for_the_first(request):
        return refusal(request, 503, "down") if request.path == path and model_of(request) == name else thoughtful()

    def begin(request):
        nonlocal path, name
        path, name = request.path, model_of(request)
        return thoughtful()

    path = name = None
    providers.configure(fallback=[second])
    job = await providers.run(first, begin, down_for_the_first)
    assert len(providers.requests) == 6 and f"Falling back to {second}" in (await retry_notices(job))[-1]


async def test_claude_keeps_its_thoughts_while_the_prefix_holds_and_only_then(providers):
    providers.serve(lambda _: next(replies))
    replies = iter([thoughtful(call("list")), "Planned.", "Agreed.", thoughtful(), "Built.", "Done."])
    job = await providers.run("anthropic", agent="plan")
    await providers.run("anthropic", session=job.id)
    assert signatures_in(providers.requests[-1]) > 0

    await providers.run("anthropic", session=job.id, agent="build")
    assert [signatures_in(request) > 0 for request in providers.requests[-2:]] == [False, True]

    providers.configure(permission={"webfetch": "deny"})
    await providers.run("anthropic", session=job.id)
    assert signatures_in(providers.requests[-1]) == 0


async def test_a_fork_goes_on(providers):
    job = await providers.run("anthropic", thoughtful())
    await providers.run("anthropic", session=(await job.fork()).id)


@pytest.mark.slow
@pytest.mark.parametrize(("wire", "spare"), list(itertools.pairwise([*MODELS, "anthropic"])))
async def test_300_steps_with_compactions_a_change_of_agent_and_a_fallback(providers, wire, spare):
    """The model is down for the last 30 steps."""
    numbers, limit = itertools.count(1), {"limit": {"context": WINDOW}}
    providers.strict.window = WINDOW
    providers.configure(fallback=[MODELS[spare]], models={MODELS[wire]: limit, MODELS[spare]: limit})
    providers.lab.write(
        "notes", "".join(f"Line {number} of some notes that are worth a look.\n" for number in range(400))
    )
    step = 0

    def work(request):
        nonlocal step
        if step >= 270 and format_of(request) == wire:
            return refusal(request, 503, "down")
        if not has_tools(request):
            return "The handover."
        if (step := next(numbers)) in (20, 301):
            return "That is all."
        reading = call("read", filePath="notes", offset=step, limit=20)
        return Reply(f"Step {step}. {'On we go. ' * 50}", [reading], reasoning=f"Thought {step}.")

    providers.serve(work)
    job = await providers.run(wire, agent="plan")
    await providers.run(wire, session=job.id, agent="build")

    requests = providers.requests
    assert sum(not has_tools(request) for request in requests) >= 2, "summaries"
    assert any("Cleared from the context" in "".join(tool_results(request)) for request in requests), "pruning"
    assert (step, format_of(requests[-1]), providers.strict.overflows) == (301, spare, 0)
    assert len(await retry_notices(job)) == 3
    assert repeated_share(requests) >= 0.9


async def test_sessions_that_release_0_1_0_stored_go_on_with_their_signatures(model, tmp_path):
    strict = StrictProviders()
    async with thaw("0.1.0", HomeSite(model, tmp_path)) as site:
        await site.start_worker()
        for wire in PROVIDERS:
            stored = (await (await site.outlast.job(site.ids[wire])).export()).to_json()
            strict.accept(PROVIDERS[wire].partition("/")[2].partition("#")[0], stored)
            model.script = strict.serve(lambda _: Reply("Gone on."))
            job = await site.finish(await site.start("more", session=site.ids[wire]))
            # The home's other jobs go on meanwhile.
            last = [request for request in model.requests if "more" in user_texts(request)][-1]
            assert (await job.text(), format_of(last)) == ("Gone on.", wire)
            assert f"signed+by+{wire}" in json.dumps(last.body) and "marker" in tool_results(last)[0]
    assert strict.violations == []
