"""A call that is tried again changes nothing for the other items: none of their calls runs twice, or changes hands."""

import json
import random
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from outlast.activities.playbooks.book import Book
from outlast.activities.playbooks.names import Names
from outlast.activities.playbooks.place import Place
from outlast.activities.playbooks.playing import play
from outlast.contracts.playbook import Script
from outlast.store import Store
from outlast.store.records import Play
from outlast.store.script_calls import ScriptCall
from tests.store.sessions import ROOT, add
from tests.support.scripts import as_answer, prompt_of, refusal

ONE = """
import asyncio, datetime, random, time

def stamp():
    return f"{datetime.datetime.now()} {time.time()} {random.random()} {random.Random().random()}"

async def one(x: str):
    await sh(f"echo before-{x} >>ran; : {stamp()}")
    try:
        await agent(x)
    except RuntimeError:
        print(stamp(), stamp())
        raise
    await sh(f"echo after-{x} >>ran; : {stamp()}")

async def last():
    await sh(f"echo last >>ran; : {stamp()}")
"""


async def test_a_key_keeps_a_branchs_result_when_an_edit_moves_the_branch(lab):
    start = """
import asyncio
async def one(x: str):
    made = await sh("echo x >>ran; echo $$", key=f"make {x}")
    await sh(f"echo {x} >>ran; : {made.output}")
"""
    job = await lab.play(start + 'await asyncio.gather(one("a"), one("b"))\nawait suspend("Look.")')
    await lab.reaches(job, "suspended")
    edited = start + 'await asyncio.gather(sh("true"))\nawait asyncio.gather(\n  one("b"), return_exceptions=True)'
    await lab.finish(await lab.play(edited, session=job.id))
    assert sorted(lab.read("ran").split()) == ["a", "b", "x", "x"]


async def fail_and_resume(lab, source, failing):
    lab.model.script = lambda r: as_answer(refusal(400, "Not this.") if prompt_of(r) in failing else "Done.", r)
    job = await lab.play(source)
    await lab.reaches(job, "failed")
    lab.script()
    lab.model.requests.clear()
    await job.resume()
    await lab.finish(job)
    assert sorted(map(prompt_of, lab.model.requests)) == sorted(failing)


@pytest.mark.parametrize(
    ("run_all", "failing"),
    [
        ('await each("abcd", one, limit=1)', "b"),
        ('await each("abcd", one, limit=2)', "ac"),
        ('await each(["ab", "cd"], lambda some: each(some, one, limit=1), limit=1)', "a"),
        ('await each([(x, stamp) for x in "abcd"], lambda pair: one(pair[0]), limit=1)', "b"),
        ('await asyncio.gather(each("ab", one, limit=1), each("cd", one, limit=1), return_exceptions=True)', "ac"),
    ],
)
async def test_the_clock_and_random_repeat_themselves_in_other_items_and_after_them(lab, run_all, failing):
    source = f"{ONE}\ntry:\n    failed = [one for one in {run_all} if isinstance(one, Exception)]\n"
    ending = "await last()\nassert not failed"
    await fail_and_resume(lab, f"{source}except RuntimeError:\n    failed = [1]\n{ending}", failing)
    assert sorted(lab.read("ran").split()) == [f"{when}-{x}" for when in ("after", "before") for x in "abcd"] + ["last"]


CHECKED = """
import asyncio

class Thing:
    def __init__(self, name: str):
        self.name = name

async def check(x: str):
    await sh(f"echo {x} >newest")
    seen = (await sh("cat newest")).output.strip()
    await sh(f"echo {x}{seen} >>ran")

async def one(x: str):
    await agent(x)
    await check(x)

async def both(x: str):
    await asyncio.gather(agent(x + "1"), agent(x + "2"))
    await check(x)
"""


@pytest.mark.parametrize(
    ("run_all", "failing", "checked"),
    [
        ('await each("abc", one, limit=1)', "b", "abc"),
        ('await each("ab", one, limit=1)', "a", "ab"),
        ('await each([Thing(x) for x in "abc"], lambda thing: one(thing.name), limit=1)', "ab", "abc"),
        ('try:\n    await each("ab", one, limit=1)\nfinally:\n    await check("t")', "a", "abt"),
        ('await each("abc", both, limit=1)', ["a1"], "abc"),
    ],
)
async def test_a_command_that_many_run_keeps_its_result_for_the_one_that_ran_it(lab, run_all, failing, checked):
    await fail_and_resume(lab, CHECKED + run_all, failing)
    assert sorted(lab.read("ran").split()) == sorted([x * 2 for x in checked])


async def test_an_item_that_is_new_to_a_later_stage_takes_no_others_result(lab):
    source = """
        async def fix(x: str):
            try:
                return x if await agent(x) else ""
            except RuntimeError:
                return ""
        async def ship(x: str):
            await sh(f"echo {x} >>ran; : {(await sh('echo $$')).output}")
        good = "".join(await each("abc", fix))
        await each(good, ship)
        assert good == "abc"
        """
    await fail_and_resume(lab, source, "a")
    assert sorted(lab.read("ran").split()) == list("abc")


async def test_results_do_not_change_hands_when_all_had_run_the_command(lab):
    source = """
        import asyncio
        async def one(x: str):
            try:
                await asyncio.gather(agent(x))
            except RuntimeError:
                await sh(f"true {x}")
                raise
            finally:
                await sh(f"echo {x} >>ran; : {(await sh('echo $$')).output}")
        await each("abc", one)
        """
    await fail_and_resume(lab, source, "a")
    assert sorted(lab.read("ran").split()) == list("abc")


async def test_items_keep_their_results_when_an_edit_drops_one_and_adds_another(lab):
    lab.script()
    job = await lab.play(f'{CHECKED}await each("abc", one, limit=1)\nawait suspend("Look.")')
    await lab.reaches(job, "suspended")
    await lab.finish(await lab.play(f'{CHECKED}await each("zcb", one, limit=1)', session=job.id))
    assert lab.read("ran").split() == ["aa", "bb", "cc", "zz"]


async def test_an_edit_that_adds_a_gather_leaves_a_later_one_its_results(lab):
    later = 'await asyncio.gather(*[sh("echo x >>ran") for _ in range(3)])\n'
    job = await lab.play(f'import asyncio\n{later}await suspend("Look.")')
    await lab.reaches(job, "suspended")
    edited = f'import asyncio\nawait asyncio.gather(sh("true"), sh("true"))\n{later}'
    await lab.finish(await lab.play(edited, session=job.id))
    assert lab.read("ran") == "x\n" * 3


async def test_a_reworded_job_keeps_its_item_and_a_failed_one_with_a_key_is_told_the_new_words(lab):
    source = (
        CHECKED
        + """
async def keyed(x: str):
    await agent(f"{x} in WORDS", key=x)
    STEP
    await check(x)
await each("abc", keyed, limit=1)
"""
    )
    lab.model.script = lambda r: as_answer(refusal(400, "No.") if r.contents("user")[-1] == "a in Duch" else "Done.", r)
    job = await lab.play(source.replace("WORDS", "Duch").replace("STEP", "pass"))
    await lab.reaches(job, "failed")
    lab.model.requests.clear()
    edited = source.replace("WORDS", "Dutch").replace("STEP", 'await sh(f"true {x}")')
    await lab.finish(await lab.play(edited, session=job.id))
    assert [request.contents("user")[-1] for request in lab.model.requests] == ["a in Dutch"]
    assert lab.read("ran").split() == ["bb", "cc", "aa"]


async def test_work_that_items_share_out_is_not_done_again_by_another(lab):
    source = """
        to_do, failed, ready = list("abcde"), [], []
        async def worker(_: int):
            while to_do:
                x = to_do.pop(0)
                try:
                    await agent(x)
                    await sh("echo checked >>ran")
                except RuntimeError:
                    failed.append(x)
        async def one(x: str):
            await agent(x)
            if not ready:
                ready.append(await sh("echo ready >>ran", key="once"))
        await each(range(3), worker, limit=2)
        await each("xy", one, limit=1)
        """
    await fail_and_resume(lab, source, "ax")
    assert sorted(lab.read("ran").split()) == ["checked"] * 5 + ["ready"]


async def test_no_job_runs_again_because_a_second_try_has_changed_how_its_item_prints(lab):
    source = """
        try:
            plan = (await agent("plan")).text
        except RuntimeError:
            plan = ""
        await each([(x, plan) for x in "ab"], lambda pair: agent(pair[0]), limit=1)
        assert plan
        """
    await fail_and_resume(lab, source, ["plan"])


@pytest.mark.direct
async def test_items_draw_differently_and_a_seed_holds_across_calls(lab):
    source = """
        import random
        async def one(_: int):
            return random.random()
        random.seed(7)
        drawn = await each([0, 0, 1], one) + await each([0], one)
        await sh("true")
        [random.random(), random.Random(7).random(), *drawn]
        """
    first, second = [json.loads(await (await lab.finish(await lab.play(source))).text()) for _ in range(2)]
    assert first == second and first[:2] == [random.Random(7).random()] * 2 and len(set(first[1:])) == 5


@pytest.mark.direct
async def test_branches_that_share_a_strand_never_draw_the_same(lab):
    source = """
        import asyncio, random
        async def one(x: str):
            return [random.random(), (await sh(f"true {x}")).code + random.random()]
        later = asyncio.gather(one("a"), one("b"), one("c"))
        len({draw for draws in await later for draw in draws})
        """
    assert await (await lab.finish(await lab.play(source))).text() == "6"


@pytest.mark.parametrize("run_both", ['each("ab", one)', 'asyncio.gather(asyncio.gather(one("a")), one("b"))'])
async def test_a_playbook_whose_calls_were_stored_without_spots_keeps_its_names_readings_and_draws(tmp_path, run_both):
    """The expected values are those of the code that stored no spots."""
    store = await Store.open(f"sqlite:///{tmp_path / 'outlast.db'}")
    await add(store, ROOT)
    readings = [ScriptCall(f"clock--{number}", "run", reading=f"{number}.5") for number in (1, 2)]
    for call in (*readings, ScriptCall("earlier-1", "run", "prt_1")):
        await store.write(ROOT, lambda tx, call: tx.script_calls.put(ROOT, call), call)
    command = "{x} {time.time()} {random.random():.4f} {random.Random().random():.4f}"
    source = f'import asyncio, random, time\nasync def one(x):\n    await sh(f"{command}")\nawait {run_both}'
    script = Script(name="book.py", source=source)
    played = await play(script, ROOT, Book(store, ROOT, Play(run="run")), Place(run="run"), None)
    store.close()
    assert {call.name: call.arguments["command"] for call in played.place.wanted.values()} == {
        "8c2191c8a997d3a83cbd5f5b-1": "a 1.5 0.3576 0.0290",
        "851c54a99c7dc9ddb2a305cb-1": "b 2.5 0.1535 0.3548",
    }


def names_in(stored, run, steps, stop=None):
    """Each step is a call by an item, which may have failed in an earlier run. Those before `stop` are made."""
    names, strands, got = Names.after(stored.values(), run), {}, []
    fork = names.fork({item for item, *_ in steps})
    for item, command, has_failed in steps[:stop]:
        if item in strands:
            names.here = strands[item]
        else:
            names.branch(fork, item)
        name, spot = names.call("sh", {"command": command}, None)
        if name not in stored or has_failed:
            stored[name] = ScriptCall(name, run, "part", strand=names.here.name)
        stored[name] = replace(stored[name], spot=spot)
        names.hand(names.here, stored[name], run)
        strands[item] = names.here
        got.append(name)
    return got


_STEPS = st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from("xy"), st.booleans()), max_size=12)


@given(st.lists(st.tuples(_STEPS, st.integers(0, 12)), min_size=1, max_size=4))
def test_a_run_that_begins_again_after_a_crash_gives_each_call_the_name_it_had(runs):
    stored = {}
    for number, (steps, crash) in enumerate(runs):
        before = names_in(stored, str(number), steps, crash)
        after = names_in(stored, str(number), steps)
        assert after[:crash] == before and len(set(after)) == len(after)


@given(_STEPS, st.randoms())
def test_without_a_second_try_no_order_of_the_same_calls_makes_a_new_one(steps, draws):
    stored, steps = {}, [(item, command, False) for item, command, _ in steps]
    first = names_in(stored, "first", steps)
    draws.shuffle(steps)
    assert sorted(names_in(stored, "second", steps)) == sorted(first)
