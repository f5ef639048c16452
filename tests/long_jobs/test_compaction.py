"""A job goes on past a full context window."""

import re

import pytest

from outlast.clients.demo.scripted import Reply
from outlast.clients.sdk import UsageError
from tests.support.cases import first_of
from tests.support.lab import outputs_of, parts_of
from tests.support.scripts import asks_for_a_summary, attempts, bash, call, gated, in_turn, refusal, tokens_in

pytestmark = pytest.mark.direct

WINDOW = 16_000
TOO_LONG = refusal(400, "This model's maximum context length is 9000 tokens.")


@pytest.fixture(autouse=True)
def small_window(lab):
    lab.configure(limit={"context": WINDOW})


def loud(number):
    return bash(f"echo start-{number}; seq 1500; echo end-{number}")


def talkative(number):
    """Words cannot be pruned."""
    return Reply(f"Thought {number}. " + "More words. " * 500, [bash(f"echo {number}")])


def script(lab, *steps, **options):
    lab.model.script = in_turn(lambda number: steps[number - 1] if number <= len(steps) else "Done.", **options)


def summaries(lab):
    return list(filter(asks_for_a_summary, lab.model.requests))


def assert_all_well_formed(lab, window=WINDOW):
    for request in lab.model.requests:
        assert tokens_in(request) <= window
        asked = [item["id"] for message in request.body["messages"] for item in message.get("tool_calls", ())]
        assert asked == [message["tool_call_id"] for message in request.body["messages"] if message["role"] == "tool"]


async def test_old_output_is_pruned_first_and_can_be_recalled(lab):
    def recall(request):
        return call("recall", id=re.search(r"recall (prt_\w+)", request.contents("tool")[0])[1])

    script(lab, *map(loud, range(8)), recall)
    job = await lab.finish(await lab.start())

    assert not summaries(lab) and lab.told[0].startswith("[Cleared from the context.")
    assert lab.told[-1] == (await outputs_of(job))[0] and lab.told[-1].endswith("1500\nend-0\nExit code: 0")
    assert_all_well_formed(lab)


async def test_one_step_with_more_output_than_the_window_is_cut_to_fit(lab):
    script(lab, [bash("echo short"), *(bash(f"seq {number} 9000") for number in range(4))])
    await lab.finish(await lab.start())
    assert lab.told[0] == "short"
    assert all("Cut to fit the context" in text and text.endswith("9000") for text in lab.told[1:])
    assert_all_well_formed(lab)


async def test_instructions_todos_and_the_latest_requests_survive_summaries_word_for_word(lab):
    lab.write("AGENTS.md", "Never touch vendor/.")
    todos = [{"content": "Port to Rust", "status": "cancelled"}, {"content": "Fix the parser", "status": "in_progress"}]
    script(lab, call("todowrite", todos=todos), bash(f"echo >began; {gated()}"), *map(talkative, range(14)))
    job = await lab.start("Port it to Rust.")
    await lab.appears("began")
    await job.steer("Forget Rust. Only fix the parser, and say 안녕.")
    lab.write("go")
    await lab.finish(job)

    assert len(summaries(lab)) >= 2 and "The handover." in summaries(lab)[1].contents("user")[0]
    last = lab.model.requests[-1]
    head = last.contents("user")[0]
    assert "Never touch vendor/." in last.contents("system")[0] and "Thought 0." not in str(last.body)
    assert head.index("\nPort it to Rust.\n") < head.index("\nForget Rust. Only fix the parser, and say 안녕.\n")
    assert "- [cancelled] Port to Rust\n- [in_progress] Fix the parser" in head
    assert len(await outputs_of(job)) == 16 and await job.text() == "Done."
    assert (await job.info()).cost == pytest.approx(len(lab.model.requests) * 0.002)
    assert_all_well_formed(lab)


async def test_the_providers_own_count_of_tokens_is_heeded(lab):
    def dense(line):
        return lambda request: Reply(calls=[line], input_tokens=2 * tokens_in(request))

    lab.configure(limit={"context": 2 * WINDOW})
    script(lab, *(dense(loud(number)) for number in range(12)))
    await lab.finish(await lab.start())
    assert_all_well_formed(lab)


async def test_an_overflow_error_makes_room_when_the_window_is_not_known(lab):
    lab.configure()
    working = in_turn(lambda number: talkative(number) if number < 12 else "Done.")
    lab.model.script = lambda request: TOO_LONG if tokens_in(request) > WINDOW else working(request)
    job = await lab.finish(await lab.start())
    assert sum(tokens_in(request) > WINDOW for request in lab.model.requests) == 1
    assert summaries(lab) and len(await outputs_of(job)) == 11


async def test_instructions_that_fill_the_window_stop_the_job_with_an_explanation(lab):
    lab.write("AGENTS.md", "A rule. " * 6000)
    lab.script()
    job = await lab.start()
    assert "The instructions and tools take" in (await lab.reaches(job, "suspended")).reason
    assert not lab.model.requests
    await job.resume(model="scripted/unpriced")
    await lab.finish(job)


@pytest.mark.parametrize("trouble", ["the summary is as long as the window", "every request overflows"])
async def test_compaction_that_does_not_help_is_not_tried_for_ever(lab, trouble):
    if trouble == "every request overflows":
        script(lab, *map(talkative, range(3)), *[TOO_LONG] * 50)
    else:
        script(lab, *map(talkative, range(50)), summary="Verbose. " * 6000)
    job = await lab.start()
    assert (await lab.reaches(job, "suspended")).reason.startswith("The context is full.")
    assert len(lab.model.requests) < 12


async def test_an_empty_summary_is_never_adopted(lab):
    empty = [Reply(reasoning="Only thoughts."), Reply(calls=[bash("touch f")])]
    script(lab, *map(talkative, range(7)), summary=attempts(*empty, "At last."))
    job = await lab.finish(await lab.start())
    assert len(await parts_of(job, "compaction")) == 1 and lab.read("f") is None
    assert "At last." in lab.model.requests[-1].contents("user")[0]


@first_of("point", ["model.answered", "model.committed"])
@pytest.mark.direct(False)
async def test_compact_summarises_an_ended_session_once_across_a_crash(lab, point):
    script(lab, loud(0), "The answer.", "Next.")
    job = await lab.finish(await lab.start("The request.", until="echo x >>checks"))
    lab.stack.arm(point)
    assert (await lab.cli("compact", job.id)).code == 0 and lab.stack.fired(point)
    assert (len(await parts_of(job, "compaction")), await job.text(), lab.read("checks")) == (1, "The answer.", "x\n")
    with pytest.raises(UsageError, match="nothing to compact"):
        await job.compact()

    await lab.finish(await lab.start("More.", session=job.id))
    head, prompt = lab.model.requests[-1].contents("user")
    assert "The handover." in head and "The request." in head and prompt == "More." and not lab.told
