"""From the command line, as a slash command, written by the agent, and on a team."""

import re
import shlex
import subprocess
from pathlib import Path

import pytest

from outlast.playbooks import library
from tests.support.http import client_for
from tests.support.scripts import as_answer, bash, call, lines, prompt_of

MANUAL = Path(__file__).parents[2] / "docs/playbooks.md"
SCRIPT = '# Greet\n" ".join([job.text for job in await each(["a", "b"], agent)])\n'


async def test_map_prints_a_line_for_each_item_and_names_those_that_did_not_land(lab):
    lab.commit_all()
    lab.model.script = lambda request: lines(bash(prompt_of(request)))(request)
    ran = await lab.cli("map", "--check", "test ! -e bad", "touch", "{}", stdin=b"\xef\xbb\xbfgood\r\n\r\nbad\r\n")
    assert ran.code == 1 and not ran.out
    assert re.search(r"(?m)^\[\d/2\] good: done$", ran.err) and "1 of 2 failed:\n  bad: It did not land" in ran.err
    assert 'Back to "touch bad" (ses_' in ran.err and "NOT merged" not in ran.err
    (job,) = re.findall(r"To try again only what failed: outlast resume (\w+)", ran.err)
    merged = await lab.cli("merge", job)
    assert (
        lab.git("ls-files") == "good\n"
        and "NOT merged: the work of its job touch bad, which did not land" in merged.err
    )


def test_an_item_stays_text_whatever_quotes_stand_around_it(tmp_path):
    names = {"args": {"items": "x"}, "quote": shlex.quote}
    exec(library.own_file("map.py").partition("async def")[0], names)
    item = "a  b'\"$(touch no)`touch no`\\{}*"
    forms = ["{}", "'{}'", '"{}"', '"$(printf %s {})"', '"$( (:); printf %s "{}")"', "'\\'{}", '"\\"{}"', '"\'{}"']
    line = names["in_command"]("printf '%s\\n' " + " ".join(forms), item)
    printed = subprocess.run(["bash", "-c", line], cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    assert printed.splitlines() == [*[item] * 5, f"\\{item}", f'"{item}', f"'{item}"] and not list(tmp_path.iterdir())


@pytest.mark.slow
async def test_a_long_map_names_idle_items_and_does_not_bury_the_list_of_sessions(lab):
    lab.commit_all()
    lab.script("Nothing to do.")
    ran = await lab.cli("map", "Look at {}", stdin=b"".join(b"item %d\0" % number for number in range(11)))
    assert ran.code == 0 and "No change to a file was seen for 11 of them: item 0, item 1," in ran.err
    listed = " ".join((await lab.cli("sessions")).out.split())
    assert "11 landed · not merged" in listed and "item 3" not in listed
    assert "Look at item 3" in (await lab.cli("sessions", "--all")).out


async def test_play_refuses_a_bad_script_and_prints_only_the_result_of_a_good_one(lab):
    lab.write("bad.py", "await agent(1)")
    ran = await lab.cli("play", "bad.py")
    assert ran.code == 2 and "bad.py:1:13" in ran.err
    assert not await lab.outlast.sessions(directory=lab.folder)

    lab.write(".outlast/playbooks/hello.py", '\ufeffprint("aside")\r\n{"said": args["arguments"]}\r\n')
    for words in (("play", "hello", "--arg", "arguments=a=b"), ("run", "--command", "hello", "a=b")):
        ran = await lab.cli(*words)
        assert (ran.code, ran.out) == (0, '{"said": "a=b"}\n') and "aside" in ran.err


async def test_the_agent_reads_the_manual_mends_its_types_and_runs_what_a_person_approves(lab):
    own = lines(call("playbook"), call("playbook", script="await agent(1)"), call("playbook", script=SCRIPT))
    lab.model.script = lambda r: own(r) if prompt_of(r) == "go" else as_answer(prompt_of(r).upper(), r)
    job = await lab.start()
    request = await lab.request(job)
    assert (request.title, request.detail) == ("playbook: Greet", SCRIPT)
    await lab.outlast.approve(request.id)
    await lab.finish(job)
    manual, faults, result = lab.told
    assert "async def land(" in manual and "script.py:1:13" in faults and 'state="done">\nA B\n' in result
    assert "playbook" not in {tool["function"]["name"] for tool in lab.requests_of("a")[0].body["tools"]}


async def test_the_manuals_examples(lab):
    translate, remove = re.findall(r"```python\n(.*?)```", MANUAL.read_text(), re.S)
    lab.write("a.txt", "one")
    lab.write("it's.txt", "two")
    lab.commit_all()
    lab.model.script = lambda r: lines(call("write", filePath=prompt_of(r).split()[1] + ".nl", content="x"))(r)
    job = await lab.finish(await lab.play(translate, {"language": "Dutch"}))
    assert await job.text() == "Translated 2 files." and lab.read("it's.txt.nl") == "x"

    lab.script('{"files": ["it\'s.txt"]}')
    job = await lab.play(remove)
    await lab.outlast.answer((await lab.request(job)).id, "yes")
    await lab.finish(job)
    assert lab.git("ls-files") == "a.txt\n"


@pytest.mark.slow
async def test_over_http(lab):
    lab.commit_all()
    lab.model.script = lambda request: lines(bash(prompt_of(request)))(request)
    lab.write("count.py", 'len(args["text"])')
    async with client_for(lab) as http:
        place = {"directory": str(lab.folder)}
        played = await http.post("/outlast/play", json={"playbook": "count.py", "args": {"text": "abc"}, **place})
        mapped = await http.post("/outlast/map", json={"prompt": "touch {}", "items": ["a"], **place})
    jobs = [await lab.finish(await lab.outlast.job(response.json()["id"])) for response in (played, mapped)]
    assert [await job.text() for job in jobs] == ["3", "Landed 1 of 1."]


@pytest.mark.slow
async def test_on_a_team(team):
    host, _ = await team.add_hosts("one", "two")
    team.commit_all()
    team.model.script = lambda request: lines(bash(prompt_of(request)))(request)
    ran = await host.cli("map", "touch {}", "--check", "true", "--dir", team.folder, stdin=b"a\nb\nc\n")
    assert (ran.code, ran.out) == (0, "Landed 3 of 3.\n"), ran.err


async def test_merge_and_delete_name_what_was_kept_of_a_maps_jobs(lab):
    lab.write(lab.folder / ".gitignore", "*.out\n")
    lab.commit_all()
    lab.model.script = lambda request: lines(bash(prompt_of(request)))(request)
    work = "echo staged >{}; git add {}; echo more >>{}; echo {} >same.out"
    ran = await lab.cli("map", work, stdin=b"a\nb\n")
    (job,) = re.findall(r"To merge it: outlast merge (\w+)", ran.err)
    said = [(await lab.cli(command, job)).err for command in ("merge", "delete")]
    branches = lab.git("branch", "--list", "--format=%(refname:short)", "outlast-kept/*").split()
    (place,) = [path.parent for path in (lab.stack.home / "kept").glob("*/same.out") if path.parent.name in said[0]]
    assert {(place / "same.out").read_text(), lab.read("same.out")} == {"a\n", "b\n"} and len(branches) == 2
    assert all(name in text for text in said for name in (place.name, *branches))
