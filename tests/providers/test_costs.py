"""What a call costs, and what is shown when that is not known."""

from dataclasses import replace
from datetime import UTC, datetime

import pytest

from outlast.activities.model import prompting
from outlast.contracts.settings import Secrets, Settings
from outlast.contracts.transcript import CacheTokens, ModelRef, Tokens
from outlast.models import route
from outlast.models.prices import Metered
from tests.support.providers import Rich, Text, Usage
from tests.support.scripts import bash, task

PLAIN = Metered(Tokens(input=100_000, output=1000))
SHELL = dict.fromkeys(("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "DEEPSEEK_API_KEY", "OPENCODE_API_KEY"), "key")


def way_to(model, **environment):
    return route(ModelRef.parse(model), Settings(), Secrets(environment=SHELL | environment))


@pytest.mark.parametrize(
    ("name", "usage", "dollars"),
    [
        ("anthropic", Usage(4000, 1000, cache_read=1000, cache_write_5m=1000, cache_write_1h=1000), 0.0186),
        ("anthropic/claude-haiku-5-5", Usage(100_000, 1000), 0.0105),
        ("anthropic/claude-haiku-5-5", Usage(150_000, 1000, cache_read=100_000), 0.0325),
        ("openai/gpt-5.6-sol", Usage(100_000, 1000, reasoning=600, service_tier="priority"), 1.06),
        ("openai/gpt-5.6-sol", Usage(300_000, 1000, service_tier="flex"), 1.5225),
        ("openai/gpt-5.6-sol", Usage(3000, 0, cache_read=1000, cache_write_5m=1000, service_tier="default"), 0.01175),
        ("google/gemini-pro-latest", Usage(250_000, 1000, reasoning=400, cache_read=50_000), 0.838),
    ],
)
async def test_the_cost_follows_the_tier_the_length_and_the_cache(providers, name, usage, dollars):
    job = await providers.run(name, Rich([Text("Done.")], usage=usage))
    assert (await job.info()).cost == pytest.approx(dollars)


def test_a_clouds_region_and_a_gateways_steps_have_their_own_prices():
    project = {"GOOGLE_CLOUD_PROJECT": "p"}
    costs = [
        way_to("amazon-bedrock/global.anthropic.claude-sonnet-5-5").cost(PLAIN),
        way_to("amazon-bedrock/anthropic.claude-sonnet-5-5", AWS_REGION="eu-west-1").cost(PLAIN),
        way_to("google-vertex/claude-sonnet-5-5", **project).cost(PLAIN),
        way_to("google-vertex/claude-sonnet-5-5", **project, VERTEX_LOCATION="us-east5").cost(PLAIN),
        way_to("opencode/claude-sonnet-5-5").cost(PLAIN),
        way_to("opencode-go/grok-4.7").cost(Metered(Tokens(input=300_000))),
    ]
    assert costs == pytest.approx([0.21, 0.231, 0.21, 0.231, 0.21, 1.2])


def test_deepseek_costs_half_outside_its_peak_hours():
    tariff = way_to("deepseek/deepseek-v4-pro").tariff
    peak, evening, sunday = (datetime(2026, 12, day, hour, tzinfo=UTC) for day, hour in ((21, 2), (21, 23), (20, 2)))
    assert tariff.cost(PLAIN, peak) == pytest.approx(2 * tariff.cost(PLAIN, evening))
    assert tariff.cost(PLAIN, sunday) == tariff.cost(PLAIN, evening)


def test_an_invented_model_has_no_price_unless_the_provider_names_the_sum():
    way, used = way_to("anthropic/claude-sonnet-9"), Metered(Tokens(input=1, cache=CacheTokens(read=1)))
    assert (way.cost(used), way.cost(replace(used, billed=0.5))) == (None, 0.5)


async def test_an_unknown_price_is_never_shown_as_nothing(lab):
    lab.script(go=[task("child", model="scripted/unpriced")], child=[], alone=[])
    assert "cost unknown" in (await lab.cli("run", "-m", "scripted/unpriced", "alone")).err
    job = await lab.finish(await lab.start())
    info, (child,) = await job.info(), await lab.children(job)
    assert (info.unpriced, info.total_unpriced, (await child.info()).unpriced) == (False, True, True)
    assert "$0.0040 + unknown" in (await lab.cli("sessions")).out
    assert "scripted/unpriced" in (await lab.outlast.stats()).unpriced_models


@pytest.mark.parametrize(("minutes", "ttl"), [(2, None), (6, "1h"), (90, None)])
async def test_the_hour_long_cache_is_used_after_a_step_that_only_it_would_outlast(
    providers, monkeypatch, minutes, ttl
):
    now = prompting.now_ms
    monkeypatch.setattr(prompting, "now_ms", lambda: now() + minutes * 60_000)
    await providers.run("anthropic", bash("true"))
    assert [request.body["system"][0]["cache_control"].get("ttl") for request in providers.requests] == [None, ttl]
