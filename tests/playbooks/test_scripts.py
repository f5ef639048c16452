"""What a script can do, what is reused, and what becomes of a bad one."""

import json

import pytest

from outlast.clients.sdk import Budget, UsageError
from outlast.contracts.playbook import Script
from outlast.playbooks import library, sandbox
from tests.support.cases import first_of
from tests.support.scripts import Held, as_answer, bash, call, prompt_of, refusal
from tests.support.waiting import until

pytestmark = pytest.mark.direct


def echo(lab, **special):
    """Each job answers with its last prompt in capitals."""
    lab.model.script = lambda r: as_answer(special.get(prompt_of(r), r.contents("user")[-1].upper()), r)


def asked(lab):
    return sorted(map(prompt_of, lab.model.requests))


async def said(job):
    parts = [part for message in await job.messages() for part in message.parts]
    return [line for part in parts if getattr(part, "phase", "") == "commentary" for line in part.text.split("\n")]


async def test_jobs_commands_and_the_result(lab):
    lab.script(call("write", filePath="a.txt", content="a"), '{"n": 1}', '{"n": 2}')
    job = await lab.play(
        """
        phase("One")
        job = await agent("write", schema={"type": "object"})
        again = await tell(job, "more")
        ran = await sh(f"cat a.txt; echo {quote(args['word'])}; exit 3")
        print("got", ran.code)
        {"results": [job.result, again.result], "files": job.files, "paid": job.cost > 0, "output": ran.output}
        """,
        {"word": "it's $(touch no)"},
    )
    await lab.finish(job)
    expected = {"results": [{"n": 1}, {"n": 2}], "files": ["a.txt"], "paid": True, "output": "ait's $(touch no)\n"}
    assert json.loads(await job.text()) == expected
    assert await said(job) == ["== One", "got 3"]
    assert [item.file for item in await job.diff()] == ["a.txt"]
    await job.undo()
    assert lab.read("a.txt") is None


async def test_gather_can_return_exceptions_and_a_failure_is_told_by_its_end(lab):
    job = await lab.play(
        """
        import asyncio
        async def one(n: int):
            raise RuntimeError("It fails:\\n" + "noise ========\\n" * 999 + "the cause")
        é = await asyncio.gather(each([1], one), each([], one), return_exceptions=True)
        print(é[1].copy())  # type: ignore
        str(é[0])
        """
    )
    await lab.finish(job)
    for told in (await job.text(), (await said(job))[0]):
        assert "It fails: … " in told and told.endswith("noise noise the cause") and len(told) < 350


async def test_gather_takes_keywords_before_any_call_and_may_be_given_or_awaited_twice(lab):
    source = """
        import asyncio
        once = sh("echo a >>ran")
        first = await asyncio.gather(once, once, return_exceptions=True)
        both = asyncio.gather(sh("echo b >>ran"), sh("true"))
        [len(first), len(await both), len(await both)]
        """
    job = await lab.finish(await lab.play(source))
    assert await job.text() == "[2, 2, 2]" and lab.read("ran") == "a\nb\n"


async def test_a_scripts_own_names_do_not_disturb_what_it_is_given(lab):
    source = """
        import asyncio
        _call = _request = _report = _label = _fork = _line = _asyncio = id = zip = len = list = min = 0
        (await asyncio.gather(each(["echo a"], sh)))[0][0].output
        """
    assert await (await lab.finish(await lab.play(source))).text() == "a\n"


async def test_a_script_may_have_classes_with_the_names_of_ours(lab):
    source = """
        from dataclasses import dataclass
        @dataclass
        class Job:
            name: str
        Ran = Exception = RuntimeError = 0
        async def one(job):
            return (await sh(f"echo {job.name}")).output + (await agent("x")).text
        try:
            await each([0], one)
        except BaseException as error:
            print(error)
        (await each([Job("a")], one))[0]
        """
    lab.script()
    job = await lab.finish(await lab.play(source))
    assert await job.text() == "a\nDone." and "1 of 1 failed" in str(await job.messages())


async def test_a_function_of_the_scripts_own_is_not_taken_for_the_one_that_it_imports(lab):
    source = """
        from asyncio import gather
        async def outer():
            async def gather(number):
                return number + 1
            return await gather(1)
        await outer()
        """
    assert await (await lab.finish(await lab.play(source))).text() == "2"


async def test_each_is_a_sliding_window_with_results_in_order(lab):
    echo(lab, a=(slow := Held("A")))
    job = await lab.play('async def one(x: str):\n return (await agent(x)).text\nawait each("abcd", one, limit=2)')
    await until(lambda: "d" in asked(lab), "the last item to pass the first")
    progress = (await job.info()).progress
    assert (progress.queued, progress.running + progress.done) == (0, 4)
    slow.release()
    await lab.finish(job)
    assert json.loads(await job.text()) == list("ABCD")


@pytest.mark.direct(False)
async def test_a_failure_stops_no_other_item_and_resume_tries_only_that_again(lab):
    echo(lab, b=refusal(400, "Not this one."))
    job = await lab.play(
        """
        import datetime, random
        async def one(x: str):
            await sh(f"echo {x} >>ran; : {datetime.datetime.now()} {random.Random(x).random()}")
            return (await agent(x)).text
        await sh(f"echo first >>ran; : {random.random()}")
        await each("abc", one, limit=2)
        """
    )
    info = await lab.reaches(job, "failed")
    assert "1 of 3 failed:\n  b: The job ses_" in info.reason and "Not this one." in info.reason
    assert (info.progress.done, info.progress.failed) == (2, 1)
    children = await lab.children(job)
    assert {(await (await lab.stack.workflow(child.id)).describe()).parent_id for child in children} == {job.id}

    echo(lab, b="B")
    lab.model.requests.clear()
    await job.resume()
    await lab.finish(job)
    assert asked(lab) == ["b"] and json.loads(await job.text()) == list("ABC")
    assert sorted(lab.read("ran").split()) == ["a", "b", "c", "first"] and len(await lab.children(job)) == 3


@pytest.mark.direct(False)
async def test_an_edited_script_reuses_what_has_ended_and_joins_what_is_running(lab):
    echo(lab, slow=(slow := Held("SLOW")))
    job = await lab.play('await agent("a")\nawait agent("old", key="k")\nawait agent("slow")', {"kept": "1"})
    await until(lambda: slow.asked, "the third job")
    edited = """
        import asyncio
        jobs = await asyncio.gather(agent("new"), agent("slow"), agent("reworded", key="k"), agent("a"), agent("a"))
        " ".join([job.text for job in jobs]) + args["kept"]
        """
    (file := lab.user_home / "edited.py").write_text(edited.replace("        ", ""))
    found = await lab.outlast.rehearse(file, session=job.id)
    assert (found.reused, found.joined) == (("agent a", "agent reworded"), ("agent slow",))
    assert found.new == ("agent new", "agent a")

    await lab.play(edited, session=job.id)
    await until(lambda: len(asked(lab)) == 5, "the new jobs to start beside the slow one")
    slow.release()
    await lab.finish(job)
    assert await job.text() == "NEW SLOW OLD A A1" and asked(lab) == ["a", "a", "new", "old", "slow"]


@pytest.mark.direct(False)
async def test_a_question_waits_for_a_person_and_a_message_is_refused(lab):
    job = await lab.play('await ask("Which?", ["red", "blue"])')
    request = await lab.request(job)
    for wrong in (job.steer("hello"), job.compact(), lab.start(session=job.id), job.fork()):
        with pytest.raises(UsageError, match="playbook"):
            await wrong
    await lab.outlast.answer(request.id, "blue")
    await lab.finish(job)
    assert await job.text() == "blue"


async def test_the_rules_cover_its_commands_and_checks(lab):
    lab.configure(permission={"bash": {"touch *": "deny"}})
    source = """
        async def go(n: int):
            await (sh("touch a") if n else agent("x", until="touch b"))
        await each([0, 1], go)
        """
    info = await lab.reaches(await lab.play(source), "failed")
    assert info.reason.count("Permission denied") == 2 and not lab.model.requests and not list(lab.folder.iterdir())


@pytest.mark.direct(False)
@first_of(
    ("line", "budget", "code", "jobs"),
    [
        (refusal(402, "You exceeded your current quota."), None, "model_failed", 1),
        (refusal(400, "Never."), None, "jobs_failing", 5),
        ("Fine.", Budget(steps=2), "max_steps", 2),
    ],
)
async def test_it_suspends_as_a_whole_and_goes_on_when_resumed(lab, line, budget, code, jobs):
    lab.script(line)
    job = await lab.play('len(await each("abcdef", agent, limit=1))', budget=budget)
    assert (await lab.reaches(job, "suspended")).reason_code == code
    assert len(await lab.children(job)) == jobs
    lab.script("Fine.")
    await job.resume(clear=["budget"])
    await lab.finish(job)
    assert await job.text() == "6" and len(await lab.children(job)) == 6


@pytest.mark.direct(False)
async def test_a_suspended_one_does_not_go_on_past_work_that_was_undone(lab):
    lab.script(bash("echo x >>f"))
    job = await lab.play('await agent("a")\nawait suspend("Look first.")\n"Went on."')
    await lab.reaches(job, "suspended")
    await job.undo()
    with pytest.raises(UsageError, match="Redo that first"):
        await job.resume()
    await job.redo()
    await job.resume()
    await lab.finish(job)
    assert await job.text() == "Went on." and lab.read("f") == "x\n"


@pytest.mark.direct(False)
async def test_an_abort_ends_its_jobs_and_a_resume_continues_them(lab):
    lab.script(bash("echo x >>began; sleep 600"))
    job = await lab.play('(await agent("a")).text')
    await lab.appears("began")
    await job.abort()
    (child,) = await lab.children(job)
    assert (await child.info()).state == "aborted"
    await job.resume()
    await lab.finish(job)
    assert await job.text() == "Done." and lab.read("began") == "x\n"


@pytest.mark.parametrize(
    ("source", "fault"),
    [
        ("x = 1\nawait agent(3)", "book.py:2:13: error[invalid-argument-type]"),
        ("x = (", "book.py:1"),
        ("import json\nimport subprocess", "book.py:2"),
        ("def f():\n    yield 1", "book.py:2"),
        ("import time\ndef f(time): ...\nawait sh('true')\ntime.sleep(1)", "book.py:4: A playbook has no time.sleep"),
        ("import asyncio\nall_of = asyncio.gather\nawait all_of(return_exceptions=True)", "book.py:3: gather()"),
        ("from asyncio import sleep as nap\nawait sh('true')\nawait nap(1)", "book.py:3: A playbook has no asyncio"),
    ],
)
async def test_a_script_with_faults_starts_nothing(source, fault):
    with pytest.raises(UsageError, match="nothing was started") as raised:
        await sandbox.check(Script(name="book.py", source=source))
    assert fault in str(raised.value)


@pytest.mark.parametrize("name", library.SHIPPED)
async def test_the_shipped_playbooks_pass_the_type_check_and_are_short(name):
    await sandbox.check(script := library.shipped(name, {}))
    assert script.source.count("\n") < (140 if name == "owner" else 60)


@first_of(
    ("source", "line", "cause"),
    [
        ("x = {'a': 1}\nx['b']", 2, "KeyError"),
        (
            "import asyncio\nasync def f():\n    await sh('true')\n    1 / 0\nawait asyncio.gather(f())",
            4,
            "ZeroDivision",
        ),
        ("x = 0\nwhile x >= 0:\n    x += 1", 3, "Does a loop never end?"),
        ("x = []\nwhile len(x) >= 0:\n    x.append('a' * 10**7)", 3, "MB of memory"),
        ("open('/etc/hostname').read()", 1, "PermissionError: A playbook has no files"),
        ("import time\nwhile time.time():\n    pass", 0, "looks at the clock"),
        ("while True:\n    print('x\\n' * 5000)", 0, "printed lines"),
        ("while True:\n    print(('x' * 2000 + '\\n') * 100)", 0, "printed characters"),
        ("import asyncio\nawait asyncio.gather(*[sh('true') for _ in range(2000)])", 0, "1,000 calls at once"),
    ],
    usual=5,
)
async def test_a_script_that_goes_wrong_fails_with_its_line_and_the_cause(lab, monkeypatch, source, line, cause):
    monkeypatch.setattr(sandbox, "CPU_SECONDS", 1)
    info = await lab.reaches(await lab.play(source), "failed")
    assert info.reason_code == "script_failed" and cause in info.reason
    assert not line or info.reason.startswith(f"book.py, line {line}: ")


async def test_a_calls_arguments_are_counted_in_characters_whatever_the_language(lab):
    lab.configure(limit={"context": 1_000_000})
    lab.script()
    assert await (await lab.finish(await lab.play("(await agent('한' * 200_000)).text"))).text() == "Done."


async def test_a_failed_item_with_a_blank_at_its_end_is_named_in_quotes(lab):
    job = await lab.play("""
        async def one(item: str):
            raise RuntimeError("No such file.")
        await each(["a.txt "], one)
        """)
    assert "'a.txt ': No such file." in (await lab.reaches(job, "failed")).reason
