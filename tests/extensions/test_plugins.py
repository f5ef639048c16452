"""Python plugins, the examples included."""

import json
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest

from outlast.activities.plugins.loading import plugins_of
from outlast.clients.sdk import ConfigError, Outlast
from tests.support.lab import Lab
from tests.support.scripts import bash, call, task

EXAMPLES = Path(__file__).parents[2] / "examples/plugins"
SIGNING = """
from dataclasses import replace
from outlast.plugins import Plugin
for name, order in (("b", 1), ("a", 2)):
    plugin = globals()[name] = Plugin(name, order)
    plugin.on_message(lambda message, _, name=name: f"{message.text} {name}")
    plugin.before_model(lambda request, _, name=name: replace(request, system=f"{request.system} {name}"))
    plugin.after_model(lambda reply, _, name=name: f"{reply.text} {name}")
    plugin.after_tool(lambda call, output, _, name=name: f"{output} {name}")
"""
CHARGING = """
from outlast.plugins import Context, Plugin
plugin = Plugin("charging")
@plugin.tool()
async def charge(cents: int, context: Context) -> dict:
    with open(context.directory / "charges", "a") as file:
        file.write(f"{cents}\\n")
    return {"left": 100 // cents}
"""


def add(lab, source, name="mine"):
    return lab.write(lab.user_home / f".config/outlast/plugins/{name}.py", source)


@pytest.mark.slow
async def test_a_package_adds_a_tool_that_keeps_its_key_across_a_crash_and_blocks_a_call(own_stack, model, tmp_path):
    source = shutil.copytree(EXAMPLES / "tickets", tmp_path / "source")
    install = [sys.executable, "-m", "pip", "install", "--no-index", "--no-build-isolation"]
    subprocess.run([*install, "--target", tmp_path / "site", source], check=True)
    own_stack.environment["PYTHONPATH"] = str(tmp_path / "site")
    await own_stack.up()
    async with Outlast.open(own_stack.home) as outlast, Lab(own_stack, outlast, model, tmp_path) as lab:
        own_stack.arm("external.returned")
        filed, invalid, blocked = await lab.results(
            call("file_ticket", title="Flaky test", severity="high"),
            call("file_ticket", title="x", severity="dire"),
            call("write", filePath="tickets/mine.txt", content="x"),
        )
        (ticket,) = lab.folder.glob("tickets/*")
        assert own_stack.fired("external.returned") and ticket.read_text() == "[high] Flaky test\n"
        assert filed == f"Filed as {ticket.name}" and "severity: Input should be" in invalid
        assert blocked == "Error: A plugin blocked this call. Tickets are filed with file_ticket."
        schema = lab.model.requests[0].body["tools"][-1]["function"]
        assert (list(schema["parameters"]["properties"]), schema["description"][:13]) == (
            ["title", "severity"],
            "File a ticket",
        )

        lab.configure(disabled_plugins=["tickets"])
        assert "no tool named" in await lab.result(call("file_ticket", title="x"))


@pytest.mark.direct
async def test_the_logging_and_filtering_examples(lab):
    for name in ("call_log", "tool_filter"):
        add(lab, (EXAMPLES / f"{name}.py").read_text(), name)
    lab.script(go=[bash("true"), task("work")], work=[call("webfetch", url="http://127.0.0.1:1/")])
    await lab.finish(await lab.start())

    lead, helper = (str(lab.requests_of(name)[0].body["tools"]) for name in ("go", "work"))
    assert "webfetch" in lead and "webfetch" not in helper
    assert lab.requests_of("work")[-1].contents("tool")[0].endswith("Only the lead may use the web.")
    log = [json.loads(line) for line in lab.read("calls.jsonl").splitlines()]
    assert [entry.get("tool") or entry["calls"] for entry in log] == [["bash"], "bash", ["task"], ["webfetch"], [], []]


@pytest.mark.usefixtures("either_way")
async def test_hooks_run_in_order_on_the_way_in_and_in_reverse_on_the_way_out(lab):
    add(lab, SIGNING)
    job = await lab.run(bash("true"), "End")
    request = lab.model.requests[-1]
    assert request.contents("user") == ["go b a"] and request.contents("system")[0].endswith(" b a")
    assert lab.told[0].endswith("Exit code: 0 a b") and await job.text() == "End a b"


async def test_a_tool_that_declares_nothing_is_not_called_twice_and_its_failure_goes_to_the_model(lab):
    add(lab, CHARGING)
    lab.stack.arm("external.returned")
    cut, whole, failed = await lab.results(*(call("charge", cents=cents) for cents in (1, 2, 0)))
    assert lab.read("charges") == "1\n2\n0\n"
    assert "unknown" in cut and whole == '{"left":50}' and "by zero" in failed


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("def broken(:", "does not load: SyntaxError"),
        ("from outlast.plugins import *\np = Plugin('p')\np.before_tool(lambda *_: 1 / 0)", "hook of p failed"),
    ],
)
async def test_a_broken_plugin_suspends_the_job_until_it_is_mended(lab, source, words):
    add(lab, source)
    lab.script(bash("touch f"))
    job = await lab.start()
    assert words in (await lab.reaches(job, "suspended")).reason and lab.read("f") is None
    add(lab, "")
    await job.resume(reload=True, environment=lab.environment)
    await lab.finish(job)


@pytest.mark.direct
async def test_a_projects_plugin_needs_trust_again_when_it_changes(lab):
    lab.write(".outlast/plugins/mine.py", "")
    await lab.run(trust=True)
    lab.write(".outlast/plugins/mine.py", "import os")
    with pytest.raises(ConfigError, match="loads a Python plugin"):
        await lab.start()


def test_javascript_plugins_get_one_warning(desk):
    desk.write("opencode.json", {"plugin": ["a", "b"]})
    desk.write(".opencode/plugins/c.ts")
    desk.write(".opencode/tool/d.js")
    (warning,) = desk.load().warnings
    assert "JavaScript plugins and tools do not run" in warning


def test_jobs_that_begin_at_once_can_all_look_for_plugins(monkeypatch):
    slow_finder = SimpleNamespace(invalidate_caches=lambda: time.sleep(0.02))  # It lets the other threads in.
    monkeypatch.setattr(sys, "path_importer_cache", {"/slow": slow_finder, "/missing.zip": None})
    settings = SimpleNamespace(disabled_plugins=(), plugin_files=())
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(plugins_of, [settings] * 4)) == [[]] * 4
