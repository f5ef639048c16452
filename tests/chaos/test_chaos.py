"""A short campaign. `scripts/benchmark chaos` runs the long one."""

import asyncio
import random
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import pytest

from tests.chaos import checker, episodes
from tests.chaos.campaign import Campaign
from tests.chaos.harm import Harm
from tests.chaos.migration import Migration
from tests.chaos.stories import Exchange
from tests.support import postgres
from tests.support.http import server_for
from tests.support.lab import lab_on
from tests.support.waiting import until

SEED, FAULTS = 1, 6


async def test_no_fault_repeats_an_effect_or_loses_a_result(own_stack, model, tmp_path):
    async with lab_on(own_stack, model, tmp_path) as lab:
        campaign = Campaign(lab, SEED, stories=1)
        harm = Harm(own_stack, None, random.Random(SEED), campaign.progress, long_stalls=0)
        await campaign.run(lambda: harm.inject(FAULTS), at_once=2)
    assert campaign.violations == [] and campaign.jobs >= 2 and harm.injected.total() >= FAULTS


@pytest.mark.slow
@pytest.mark.timeout(900)
@pytest.mark.parametrize("on_postgres", [False, True])
async def test_no_fault_lands_a_playbooks_job_twice_or_not_at_all(own_stack, model, tmp_path, on_postgres):
    with postgres.Server() if on_postgres else nullcontext() as database:
        own_stack.environment |= {"OUTLAST_DATABASE_URL": database.new_database()} if database else {}
        async with lab_on(own_stack, model, tmp_path) as lab:
            migration = Migration(lab, 60, limit=4)
            own_stack.points_reached()
            running = asyncio.create_task(migration.run())
            await until(lambda: migration.requests, "the first request")
            harm = Harm(own_stack, database, random.Random(SEED), lambda: migration.requests, long_stalls=0.1)
            await harm.inject(30)
            assert not running.done(), "The last faults fell on nothing."
            await running
            assert await migration.violations() == []


@pytest.mark.slow
async def test_the_checker_fails_when_the_ledger_is_switched_off(own_stack, model, tmp_path):
    async def three_crashes():
        for point in ("model.answered", "shell.exited", "file.landed"):
            own_stack.arm(point)
            await until(lambda point=point: own_stack.fired(point), point)

    own_stack.environment["PYTHONPATH"] = str(Path(__file__).with_name("no_ledger"))
    async with lab_on(own_stack, model, tmp_path) as lab:
        campaign = Campaign(lab, SEED, stories=1)
        await campaign.run(three_crashes, at_once=1)
    assert {checker.REPEATED, checker.TREE} <= {kind for kind, _ in campaign.violations}


def said(role, content, **more):
    return {"role": role, "content": content, **more}


def step(text):
    parts = [{"type": "step-start"}, {"type": "text", "text": text}, {"type": "step-finish"}]
    return {"info": {"id": text, "role": "assistant", "finish": "stop", "time": {"completed": 1}}, "parts": parts}


PROMPT, CALL = said("user", "go"), said("assistant", "One.", tool_calls=[{"id": "a"}])
FIRST = Exchange([PROMPT], "One.")
SECOND = Exchange([PROMPT, CALL, said("tool", "fin", tool_call_id="a")], "Two.")
SOUND = checker.Evidence({"f": "mark1."}, {"lead": [FIRST, SECOND]}, {"lead": [step("One."), step("Two.")]}, [])


@pytest.mark.parametrize(
    ("change", "kinds"),
    [
        ({}, set()),
        ({"steers": ["unheard"]}, {checker.INPUTS}),
        ({"log": {"lead": [FIRST]}}, {checker.LOST}),
        ({"log": {"lead": [Exchange([PROMPT], "Cut off."), FIRST, SECOND]}}, {checker.UNRECORDED}),
        ({"log": {"lead": [FIRST, Exchange([PROMPT], "Again."), SECOND]}}, {checker.UNRECORDED, checker.ASKED_AGAIN}),
        (
            {"log": {"lead": [FIRST, Exchange([PROMPT, CALL, said("tool", "fin", tool_call_id="b")], "Two.")]}},
            {checker.MALFORMED},
        ),
    ],
)
def test_the_checker_sees_each_kind_of_violation(change, kinds):
    assert {kind for kind, _ in checker.judge(replace(SOUND, **change), SOUND)} == kinds


@pytest.mark.slow
@pytest.mark.parametrize("episode", episodes.BEARING_LOSS, ids=lambda episode: episode.__name__)
async def test_an_episode_is_sound_when_nothing_disturbs_it(lab, gitea_server, episode):
    server_for(lab)
    await (some := episodes.Episodes(lab, gitea_server, [episode], SEED)).play(episode)
    assert some.violations == []


def test_only_the_loss_of_the_machine_excuses_a_command_that_was_cut_off():
    def evidence(log, result):
        command = {"id": "a", "function": {"name": "bash", "arguments": "echo mark1. mark2."}}
        messages = [PROMPT, said("assistant", "One.", tool_calls=[command]), said("tool", result, tool_call_id="a")]
        return replace(SOUND, files={"f": log}, log={"lead": [FIRST, Exchange(messages, "Two.")]})

    def kinds(seen, **options):
        return {kind for kind, _ in checker.judge(seen, evidence("mark1.mark2.", "fin"), **options)}

    cut_off = evidence("mark1.", "Its outcome is unknown.")
    assert kinds(cut_off, lost_machine=True) == set() and kinds(cut_off) == {checker.TREE, checker.LOST}
    assert kinds(evidence("mark1.", "fin"), lost_machine=True) == {checker.TREE}
    assert kinds(evidence("mark1.mark1.", "Its outcome is unknown."), lost_machine=True) == {checker.REPEATED}
