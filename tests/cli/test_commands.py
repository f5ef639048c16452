"""The command line as scripts use it."""

import json
import re

import pytest

from outlast.clients.cli.main import outlast
from outlast.clients.demo.scripted import Reply
from tests.support.scripts import bash, call, gated, task


async def test_run_puts_the_agents_words_on_stdout_and_the_rest_on_stderr(lab):
    lab.write("f", "old\n")
    lab.script(Reply("Editing.", [call("edit", filePath="f", oldString="old", newString="new")]), bash("exit 4"))
    ran = await lab.cli("run", "change", "it")
    assert (ran.code, ran.out) == (0, "Editing.\nDone.\n")
    for expected in (
        "> change it",
        "● edit f",
        "  -old\n  +new",
        "● bash exit 4",
        "Exit code: 4",
        "3 steps",
        "$0.0060",
    ):
        assert expected in ran.err


async def test_what_is_to_be_approved_or_merged_hides_nothing_and_a_title_has_no_escape_codes(lab):
    lab.configure(permission={"bash": {"*a b": "ask"}})
    job = await lab.run(call("write", filePath="f", content="a\x1b[;mb\x0cc\r\n"), prompt="\x1b[31mFAILED\x1b[0m x")
    assert (await job.info()).title == "FAILED x"
    coloured = (await lab.cli("diff", job.id, env={"FORCE_COLOR": "1"})).out
    assert "+a<U+001B>[;mb<U+000C>c\n" in coloured.replace("\x1b[0m", "")

    # With the escape code dropped, this would read as `ls v a b`.
    lab.script(go=[task("child")], child=[bash("ls \x1b[;mv a b")])
    await lab.request(job := await lab.start())
    assert "bash: ls <U+001B>[;mv a b" in (await lab.cli("show", job.id)).out
    await job.abort()
    assert (await job.recap()).subagents == ()


async def test_output_cannot_drive_the_terminal(lab):
    lab.script(bash(r"printf '\033]0;title\007\033[2J[bold]x[/bold]\n'"), "\x1b[31mred\x07")
    ran = await lab.cli("run", "go")
    assert not {"\x1b", "\x07"} & set(ran.out + ran.err) and "[bold]x[/bold]" in ran.err


async def test_json_lines_and_the_export_have_opencodes_shapes(lab):
    lab.script(go=[Reply("Asking.", [task("work")], reasoning="Hm.")], work=["Worked."])
    ran = await lab.cli("run", "--format", "json", "go")
    lines = [json.loads(line) for line in ran.out.splitlines()]
    kinds = ["step_start", "reasoning", "text", "tool_use", "step_finish", "step_start", "text", "step_finish"]
    assert [line["type"] for line in lines] == kinds
    assert lines[-1].pop("recap")["filesComplete"]
    assert all(line.keys() == {"type", "timestamp", "sessionID", "part"} for line in lines)
    session = lines[0]["sessionID"]
    assert lines[3]["part"].keys() >= {"id", "sessionID", "messageID", "callID", "tool", "state"}

    exported = (await lab.cli("export", session)).json
    assert exported["info"].keys() >= {"id", "slug", "projectID", "directory", "title", "version", "time"}
    assert exported["messages"][1]["info"].keys() >= {"parentID", "providerID", "modelID", "path", "cost", "tokens"}
    (child,) = [info for info in (await lab.cli("sessions", "--json")).json if info["parentID"] == session]
    assert (child["agent"], child["state"], child["cost"]) == ("general", "done", 0.002)
    assert "└ work (@general subagent)" in (await lab.cli("sessions", "--all")).out


async def test_detach_prints_only_the_id_and_attach_follows_to_the_end(lab):
    lab.script(bash(gated()), "The end.", "Continued.")
    detached = await lab.cli("run", "--detach", "go")
    job = await lab.outlast.job(detached.out.removesuffix("\n"))
    lab.write("go")
    attached = await lab.cli("attach", job.id[4:12])
    assert (attached.code, attached.out) == (0, "The end.\n")
    assert (await lab.cli("run", "-c", "more")).out == "Continued.\n"


async def test_a_prompt_comes_from_standard_input_and_files_are_attached(lab):
    lab.write("notes.txt", "\ufeffattached words")
    lab.script()
    assert (await lab.cli("run", "-f", "notes.txt", stdin="\ufeff한글 prompt".encode())).code == 0
    (sent,) = lab.model.requests[0].contents("user")
    assert sent.startswith("한글 prompt") and sent.endswith("notes.txt:\nattached words")


async def test_a_job_that_fails_exits_with_1_and_one_that_is_suspended_with_3(lab):
    lab.script(Reply("No.", finish="content_filter"))
    failed = await lab.cli("run", "go", "--format", "json")
    assert (
        failed.code == 1 and "refused to answer" in json.loads(failed.out.splitlines()[-1])["error"]["data"]["message"]
    )
    lab.script(bash("true"))
    suspended = await lab.cli("run", "go", "--max-steps", "1")
    assert suspended.code == 3 and "outlast resume ses_" in suspended.err


@pytest.mark.parametrize("line", ["run", "attach zz", "approve per_zz", "run x --max-cost -1", "run x --max-time soon"])
async def test_bad_usage_exits_with_2_and_no_traceback(lab, line):
    ran = await lab.cli(*line.split())
    assert (ran.code, ran.out) == (2, "") and "Traceback" not in ran.err


async def test_a_project_that_needs_trust_runs_only_with_it_and_is_remembered(lab):
    lab.write("opencode.json", '{"shell": "sh"}')
    lab.script()
    refused = await lab.cli("run", "go")
    assert refused.code == 2 and "opencode.json:1: chooses the shell" in refused.err and not lab.model.requests
    assert [(await lab.cli("run", "go", *flag)).code for flag in (["--trust"], [])] == [0, 0]


async def test_config_check_agents_and_explain(lab):
    lab.write("opencode.json", '{"permission": {\n"bash": {"git push *": "deny"},\n"reed": "deny"}}')
    checked = await lab.cli("config", "check", "--strict")
    assert checked.code == 2 and 'opencode.json:3: this rule can never apply: there is no tool "reed"' in checked.out
    explained = await lab.cli("explain", "bash", "X=1 git -C . push")
    assert explained.out.startswith("deny\n") and "opencode.json:2" in explained.out
    agents = {agent["name"]: agent for agent in (await lab.cli("agents", "--json")).json}
    abilities = {ability["name"]: ability["action"] for ability in agents["explore"]["abilities"]}
    assert (list(agents), abilities["edit"], abilities["read"]) == (
        ["build", "plan", "general", "explore"],
        "deny",
        "allow",
    )


async def test_help_fits_a_screen_and_names_every_command(own_stack):
    brief, full = (await own_stack.cli("--help")).out, (await own_stack.cli("help")).out
    assert len(brief.splitlines()) <= 42 and re.search(r"Everyday commands:\n  run ", brief)
    assert outlast.commands.keys() <= set(re.findall(r"\w+", brief))
    assert (
        sorted(re.findall(r"(?m)^  (\w+) ", full)) == sorted(outlast.commands.keys() - {"help"}) and "..." not in full
    )
