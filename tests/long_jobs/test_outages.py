"""A provider that is busy, out of credit, or gone."""

import itertools
import json
import re

import pytest
from temporalio.api.enums.v1 import EventType

from outlast.activities.model.step import StepNote
from outlast.clients.demo.scripted import Raw, Reply, ScriptedModel, chunk
from outlast.clients.sdk import Budget
from outlast.workers.stack.dev_server import free_port
from tests.support.lab import parts_of
from tests.support.scripts import Held, attempts, bash, call, refusal, task
from tests.support.waiting import until


def key_of(request):
    return request.headers["authorization"].removeprefix("Bearer ")


def with_keys(lab, *keys):
    lab.configure(provider={"scripted": {"options": {"baseURL": lab.model.url, "apiKeys": keys}}})


async def test_a_wait_is_visible_and_is_a_durable_timer_that_a_crash_does_not_cut_short(lab):
    lab.script(attempts(refusal(429, "slow down", retry_after="120"), "Never yet."))
    job = await lab.start()
    workflow = await lab.stack.workflow(job.id)

    async def timers():
        events = (await workflow.fetch_history()).events
        return [event for event in events if event.event_type == EventType.EVENT_TYPE_TIMER_STARTED]

    (timer,) = await until(timers, "the timer")
    assert timer.timer_started_event_attributes.start_to_fire_timeout.seconds == 120
    await lab.stack.kill("worker")
    await job.steer("hurry")
    await until(lambda: _count(timers, 2), "the wait to be taken up again")
    assert "Trying again in 2 min" in (await job.info()).reason
    assert "Trying again in 2 min" in (await workflow.query("status"))["reason"] and len(lab.model.requests) == 1


@pytest.mark.slow
async def test_by_default_a_job_and_its_subagent_sit_out_an_outage_of_many_tries(lab):
    lab.configure(retries={"first_delay_seconds": 0.001, "max_delay_seconds": 0.01})
    outage = [refusal(status, "down") for status in (500, 503, 529, 429)] * 3
    lab.script(go=[attempts(*outage, task("child"))], child=[attempts(*outage, "Back.")])
    await lab.finish(await lab.start())
    assert "Back." in lab.told[0] and len(lab.model.requests) == 27


async def test_a_quota_of_hours_is_waited_for_in_plain_sight_and_resume_ends_the_wait(lab):
    lab.configure(retries={})
    lab.script(go=[task("child")], child=[attempts(refusal(429, "Daily limit", retry_after="9000"), "Back.")])
    job = await lab.start()
    info = await until(lambda: _waiting(job), "the wait")
    assert info.state == "running" and re.search(r"^Subagent .* in 2.5 h, at [\d:]{8} UTC.*Daily limit", info.reason)
    assert "Daily limit" in (await lab.cli("sessions")).out
    await job.resume(model="scripted/other")
    assert (await (await lab.finish(job)).info()).reason == ""
    assert lab.requests_of("child")[-1].body["model"] == "other"


async def test_a_steer_that_comes_during_a_wait_is_in_the_next_try(lab):
    first = Held(refusal(429, "slow down", retry_after="0.05"))
    lab.script(attempts(first, "Understood."))
    job = await lab.start()
    await until(lambda: first.asked, "the request")
    await job.steer("Delete nothing.")
    first.release()
    await lab.finish(job)
    assert [request.contents("user") for request in lab.model.requests] == [["go"], ["go", "Delete nothing."]]


async def _waiting(job):
    return (info := await job.info()).reason and info


@pytest.mark.parametrize("answer", [refusal(401, "bad key"), refusal(429, "insufficient_quota"), refusal(402, "pay")])
@pytest.mark.direct
async def test_a_wrong_key_or_an_empty_account_is_not_waited_for(lab, answer):
    lab.configure(retries={})
    lab.script(answer)
    await lab.reaches(await lab.start(), "suspended")
    assert len(lab.model.requests) == 1


async def test_an_address_that_has_answered_is_waited_for_and_one_that_never_has_is_not(lab):
    with ScriptedModel(lambda _: Raw([chunk({"content": "Here."}, "stop")], headers={"connection": "close"})) as gone:
        urls = {"scripted": gone.url, "typo": f"{gone.url}/typo"}
        quick = {"first_delay_seconds": 0.001, "max_delay_seconds": 0.01}
        lab.configure(retries=quick, provider={name: {"options": {"baseURL": url}} for name, url in urls.items()})
        await lab.finish(await lab.start())
    known, unknown = await lab.start(), await lab.start(model="typo/model")
    assert f"No connection to 127.0.0.1:{gone.server_port}" in (await lab.reaches(unknown, "suspended")).reason
    await until(lambda: _count(lambda: parts_of(known, "retry"), 10), "ten tries")
    assert (await known.info()).state == "running"


async def test_jobs_that_share_a_key_wait_together_and_come_back_one_by_one(lab):
    lab.configure(retries={})
    lab.script(attempts(refusal(429, "slow down", retry_after="200"), "Through."))
    leader = await lab.start()
    await until(lambda: _waiting(leader), "the first wait")
    others = [await lab.start() for _ in range(3)]
    for job in others:
        assert "slow down" in (await until(lambda job=job: _waiting(job), "a wait")).reason
    assert len(lab.model.requests) == 1

    store = lab.outlast._connection.store
    notes = [
        await store.read(lambda tx, job=job: tx.ledger.open(job.id)[0].recall(StepNote)) for job in (leader, *others)
    ]
    moments = sorted(note.not_before for note in notes)
    assert moments[0] == notes[0].not_before and all(b - a > 100 for a, b in itertools.pairwise(moments))

    await others[0].resume()
    await lab.finish(others[0])


async def test_a_wait_holds_up_neither_another_key_nor_a_job_after_the_one_that_met_it(lab):
    lab.configure(retries={})
    lab.script(attempts(refusal(429, "slow down", retry_after="200"), "Through."))
    leader = await lab.start()
    await until(lambda: _waiting(leader), "the first wait")
    lab.configure(retries={}, key="sk-another-0123456789")
    await lab.finish(await lab.start())
    lab.configure(retries={})
    await leader.abort()
    await lab.finish(await lab.start())


@pytest.mark.direct
async def test_a_model_that_named_a_long_wait_is_left_alone_while_its_fallback_is_tried(lab):
    lab.configure(retries={"first_delay_seconds": 0.001}, fallback=["scripted/other"])
    spare = attempts(*[refusal(503, "down")] * 8, "Here.")
    lab.script(lambda request: spare if request.body["model"] == "other" else refusal(429, "quota", retry_after="9000"))
    await lab.finish(await lab.start())
    assert [request.body["model"] for request in lab.model.requests] == ["model"] + ["other"] * 9


async def test_a_request_that_always_fails_does_not_hold_up_other_jobs(lab):
    lab.configure(retries={"first_delay_seconds": 0.2, "max_delay_seconds": 0.2})
    lab.script(cursed=[refusal(500, "Internal error")], go=[call("list", path=f"{'./' * n}.") for n in range(8)])
    cursed = await lab.start("cursed")
    await until(lambda: _waiting(cursed), "the first wait")
    assert len(await parts_of(await lab.finish(await lab.start()), "retry")) == 0


async def test_waiting_for_a_provider_does_not_use_up_the_time_limit(lab):
    lab.configure(retries={})
    lab.script(go=[task("child")], child=[refusal(429, "slow down", retry_after="200")])
    job = await lab.start(budget=Budget(seconds=100))
    await until(lambda: _waiting(job), "the wait")
    tree = await lab.outlast._connection.store.read(lambda tx: tx.sessions.subtree(job.id))
    assert [session.accounts.clock.ticks for session in tree] == [False, False]


@pytest.mark.direct
async def test_a_budget_holds_while_a_step_is_tried_again(lab):
    lab.configure(retries={"first_delay_seconds": 0.001})
    lab.script(Reply("I will", finish="error"))
    job = await lab.start(budget=Budget(tokens=200))
    assert "--max-tokens" in (await lab.reaches(job, "suspended")).reason and len(lab.model.requests) == 2


async def _count(items, count):
    return len(await items()) >= count


async def test_a_quota_that_resets_in_hours_is_reported_at_once_and_another_model_goes_on(lab):
    lab.script(
        lambda request: "Here." if request.body["model"] == "other" else refusal(429, "quota", retry_after="9000")
    )
    ran = await lab.cli("run", "go")
    assert (ran.code, len(lab.model.requests)) == (3, 1) and "asks for a wait of 9,000 s" in ran.err
    session = (await lab.outlast.sessions())[-1].id
    assert (await lab.cli("resume", session, "--model", "scripted/other", "--attach")).out == "Here.\n"


async def test_retries_are_bounded_and_resume_tries_again(lab):
    lab.script(attempts(*[refusal(500, "down")] * 3, "Back."))
    job = await lab.start()
    assert "No model answers. scripted/model: down" in (await lab.reaches(job, "suspended")).reason
    await job.resume()
    await lab.finish(job)
    assert len(lab.model.requests) == 4 and lab.model.requests[-1].contents("assistant") == []


@pytest.mark.direct
async def test_an_endpoint_that_is_not_listening_is_named(lab):
    port = free_port()
    lab.configure(provider={"scripted": {"options": {"baseURL": f"http://127.0.0.1:{port}/v1"}}})
    reason = (await lab.reaches(await lab.start(), "suspended")).reason
    assert f"127.0.0.1:{port}" in reason


@pytest.mark.direct
async def test_keys_are_rotated_and_the_one_that_works_is_kept(lab):
    with_keys(lab, "revoked", "busy", "good")
    refusals = {"revoked": refusal(401, "bad key"), "busy": refusal(429, "slow down", retry_after="60")}
    job = await lab.run(lambda request: refusals.get(key_of(request)) or bash("true"))
    assert list(map(key_of, lab.model.requests)) == ["revoked", "busy", "good", "good"]
    assert all("Trying the next key" in part.error.data.message for part in await parts_of(job, "retry"))


async def test_a_key_is_stored_privately_and_a_suspended_job_takes_it_up(lab):
    key, provider = "sk-stored-0123456789", "own"
    lab.configure(model="own/model", provider={provider: {"options": {"baseURL": lab.model.url}}})
    lab.script(lambda request: "In." if key_of(request) == key else refusal(401, f"bad key {key_of(request)}"))
    job = await lab.start()
    assert "resume with --reload" in (await lab.reaches(job, "suspended")).reason

    assert (await lab.cli("auth", "login", provider, stdin=f"{key}\r\n".encode())).code == 0
    assert (lab.stack.home / "auth.json").stat().st_mode & 0o777 == 0o600
    assert (await lab.cli("auth", "list")).out == "own  …6789\n"
    assert (await lab.cli("resume", job.id, "--reload", "--attach")).out == "In.\n"
    assert [(await lab.cli("auth", "logout", provider)).code for _ in range(2)] == [0, 2]


async def test_models_lists_what_opencodes_stored_key_makes_usable(lab):
    stored = {"anthropic": {"type": "api", "key": "sk-ant-0123456789"}, "openai": {"type": "oauth", "access": "x"}}
    lab.write(lab.user_home / ".local/share/opencode/auth.json", json.dumps(stored))
    models = {model["id"]: model for model in (await lab.cli("models", "--json")).json}
    assert {name.partition("/")[0] for name in models} == {"scripted", "anthropic"}
    assert models["scripted/model"]["inputPrice"] == 10 and models["anthropic/claude-sonnet-5-5"]["contextLimit"] > 0
