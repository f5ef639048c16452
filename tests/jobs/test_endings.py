"""What the agent is reminded of when it would stop, and what the person is told at the end."""

import json

import pytest

from outlast.clients.sdk import Budget
from outlast.jobs import gaps
from outlast.services import check_files
from outlast.store.footprints import Footprint
from tests.support.scripts import bash, call, refusal, task

TODOS = call("todowrite", todos=[{"content": "one", "status": "completed"}, {"content": "two"}])


@pytest.mark.direct
async def test_open_todos_get_one_reminder_and_none_in_a_later_job_or_a_plan(lab):
    job = await lab.run(TODOS, "Done.", TODOS)
    assert len(lab.model.requests) == 4 and "still open:\n- two\n" in lab.model.requests[2].contents("user")[-1]
    assert (await (await lab.finish(await lab.start("more", session=job.id))).info()).steps == 5
    assert (await (await lab.run(TODOS, agent="plan")).info()).steps == 2


@pytest.mark.direct
async def test_a_job_at_its_limit_is_not_reminded_and_a_background_command_leaves_its_changes_in_doubt(lab):
    job = await lab.run([TODOS, bash("sleep 600; touch f", background=True)], budget=Budget(steps=2))
    recap = await job.recap()
    assert recap.open_todos == ("two",) and not recap.files_complete


@pytest.mark.direct
async def test_a_renamed_file_counts_once(lab):
    lab.write("a", "A line.\n" * 20)
    lab.write("gone", "Other words.\n")
    job = await lab.run(bash("mv a b; echo more >>b; rm gone"))
    found = [(item.file, item.status, item.old_name) for item in (await job.recap()).files]
    assert found == [("b", "renamed", "a"), ("gone", "deleted", None)]
    assert "Files changed: b (was a), gone (deleted)" in (await lab.cli("show", job.id)).out


async def test_the_last_lines_and_the_data_say_what_done_leaves_out(lab):
    for name in ("check.sh", "tests/test_a.py", "old"):
        lab.write(name, "exit 1\n")
    cheat = bash("echo true | tee check.sh tests/test_a.py >tests/test_new.py; rm old")
    question = call("question", questions=[{"question": "Which?"}])
    lab.script(go=[[TODOS, cheat, question, task("child")]], child=[refusal(401, "No.")])
    job = await lab.start(until="sh check.sh", unattended=True)
    recap, (child,) = (await job.wait()).recap, await lab.children(job)
    assert (recap.check.result, recap.changed_check, recap.open_todos) == ("passed", ("check.sh",), ("two",))
    *lines, failed, tests, check = (await lab.cli("attach", job.id)).err.splitlines()[-7:]
    assert [*lines, tests, check] == [
        "The check passed: sh check.sh",
        "Files changed: check.sh, old (deleted), tests/test_a.py, tests/test_new.py (new)",
        "Todos left open: two",
        "Refused, since nobody was there to ask: question: Which?",
        "The job changed existing tests: tests/test_a.py",
        "The job changed its own check: check.sh",
    ]
    assert failed.startswith("A subagent failed") and child.id in failed
    last = json.loads((await lab.cli("attach", job.id, "--format", "json")).out.splitlines()[-1])
    assert (last["type"], last["recap"]) == ("step_finish", recap.model_dump(mode="json"))

    later = await (await lab.finish(await lab.start("more", session=job.id))).recap()
    assert (later.files, later.subagents, later.unasked, later.changed_check) == ((), (), (), ("check.sh",))


@pytest.mark.direct
@pytest.mark.parametrize(("check", "code"), [("no-such-program", 127), ("./plain", 126)])
async def test_a_check_that_cannot_start_is_reported_at_once(lab, check, code):
    lab.configure(snapshot=False)
    lab.write("plain")
    lab.script()
    info = await (await lab.start(until=check)).wait()
    assert (info.state, info.reason_code, info.steps, info.recap.check.exit) == (
        "failed",
        "check_cannot_start",
        1,
        code,
    )
    assert not info.recap.files_complete


@pytest.mark.parametrize(
    ("check", "own"),
    [
        ("./run", ["ci/inner.sh", "conftest.py", "run"]),
        ("cd ci && timeout 9 bash -e inner.sh", ["ci/inner.sh", "conftest.py"]),
        ("X=1 uv run python -m ci.verify app.py", ["ci/verify.py"]),
        ("sh -c 'make test && npm test'", ["Makefile", "package.json"]),
        ("grep -q fixed app.py && test -e run", []),
    ],
)
def test_which_files_are_a_checks_own(desk, check, own):
    scripts = {"run": "#!/bin/sh\nsh ci/inner.sh; ./run\n", "ci/inner.sh": "python -m pytest app.py\n"}
    names = sorted([*scripts, "Makefile", "app.py", "ci/verify.py", "conftest.py", "package.json"])
    paths = [desk.write(name, scripts.get(name, "")) for name in names]
    assert check_files.among(paths, check, desk.workspace) == [desk.folder / name for name in own]


async def test_a_glob_that_the_shell_expanded_is_refused(lab):
    for name in ("tests/a.py", "tests/b.py"):
        lab.write(name)
    ran = await lab.cli("run", "Fix it", "--protect", "tests/a.py", "tests/b.py")
    assert ran.code == 2 and "tests/b.py would not be protected" in ran.err


def test_caches_are_not_named_among_the_changes_that_no_snapshot_has(desk):
    names = (".pytest_cache/v", "src/__pycache__", "__pycache__/a.pyc", "build/out")
    step = Footprint.model_construct(unseen=tuple(desk.folder / name for name in names))
    assert [said.partition(": ")[2] for said in gaps.uncovered([step], desk.workspace)] == ["build/out."]


def test_a_missing_program_is_told_from_a_builtin_and_from_what_the_job_may_make(tmp_path):
    (tmp_path / "plain").touch()
    checks = ["pytset -q", "./plain", "cd x && pytset", "./to-be-written.sh", "PATH=bin pytset", "sh x", "/bin/sh x"]
    assert [check_files.obstacle(check, tmp_path, {"PATH": "/usr/bin:/bin"}) for check in checks] == [
        "pytset, which is not on PATH",
        "./plain, which is not executable",
        *[None] * 5,
    ]
    assert "cannot parse" in check_files.obstacle("true && 'open", tmp_path, {"PATH": "/usr/bin:/bin"})
