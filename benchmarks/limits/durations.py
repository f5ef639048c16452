"""The durations of docs/limits.md up to ten minutes, each waited out in earnest, side by side on one worker."""

import asyncio
import sys
import tempfile
import threading
import time
from contextlib import AsyncExitStack
from pathlib import Path

from benchmarks.bench import Figure
from benchmarks.limits import capping
from benchmarks.limits.common import refused, says
from benchmarks.limits.servers import site
from outlast.clients.demo.scripted import Raw, ScriptedModel
from tests.extensions.test_mcp import LEDGER
from tests.support import waiting
from tests.support.lab import lab_on
from tests.support.scripts import attempts, bash, call
from tests.support.stack import Stack

_SLACK_SECONDS = 30
"""For starting the job, and for ending what hangs."""
_FOR_EVER = ["sleep", "100000"]
_DEAF_LANGUAGE_SERVER = """
import time
from pygls.lsp.server import LanguageServer
server = LanguageServer("deaf", "1")
server.feature("textDocument/documentSymbol")(lambda _: time.sleep(100000))
server.start_io()
"""


def _trickle(_path):
    """Never silent for long enough to meet a timeout on reading."""
    return {}, iter(lambda: time.sleep(1) or b" ", None)


async def command(lab):
    says(await lab.result(bash("sleep 100000")), "120")


async def line_in_a_template(lab):
    lab.write(lab.user_home / ".config/opencode/commands/hang.md", "!`sleep 100000`")
    await refused(lab.start(command="hang"), "took over 120 s")


async def webfetch(lab):
    with site(lab, _trickle) as url:
        says(await lab.result(call("webfetch", url=f"{url}/page", timeout=100_000)), "took too long")


async def websearch(lab):
    with site(lab, _trickle):
        says(await lab.result(call("websearch", query="slow")), "took over 30 s")


async def errors_after_an_edit(lab):
    lab.configure(lsp={"deaf": {"command": [sys.executable, "-c", _DEAF_LANGUAGE_SERVER], "extensions": [".x"]}})
    says(await lab.result(call("write", filePath="a.x", content="1")), "Created a.x", "not checked")


async def language_server_request(lab):
    lab.configure(lsp={"deaf": {"command": [sys.executable, "-c", _DEAF_LANGUAGE_SERVER], "extensions": [".x"]}})
    lab.write("a.x", "word\n")
    says(await lab.result(call("lsp", operation="documentSymbol", filePath="a.x")), "took too long")


async def mcp_server_start(lab):
    lab.configure(mcp={"mute": {"command": _FOR_EVER}})
    await lab.run()
    assert not [tool for tool in lab.model.requests[-1].body["tools"] if "mute" in tool["function"]["name"]]


async def mcp_call(lab):
    lab.configure(mcp={"ledger": LEDGER}, permission="allow")
    says(await lab.result(call("ledger_pay")), "unknown")
    assert lab.read("calls").count("\n") == 1


async def silent_model(lab):
    def silence():
        yield 'data: {"choices": [{"index": 0, "delta": {"role": "assistant", "content": "Well"}}]}\n\n'
        over.wait()

    over = threading.Event()
    try:
        await lab.run(attempts(Raw(silence(), headers={"content-type": "text/event-stream"}), "Done."))
    finally:
        over.set()
    assert len(lab.model.requests) == 2


async def command_of_a_wait(lab):
    await lab.run(call("wait", command="[ -e tried ] || { touch tried; sleep 100000; }", every=1))


async def hook_of_a_merge(lab):
    lab.commit_all()
    job = await lab.run(bash("touch its"), worktree=True)
    lab.write("yours")
    lab.commit_all()
    lab.write(".git/hooks/pre-merge-commit", "#!/bin/sh\nsleep 100000\n").chmod(0o755)
    await refused(job.merge(), "Nothing was merged", "was stopped")


_STATED_SECONDS = {
    errors_after_an_edit: 5,
    websearch: 30,
    language_server_request: 30,
    mcp_server_start: 30,
    command: 120,
    line_in_a_template: 120,
    webfetch: 120,
    silent_model: 300,
    hook_of_a_merge: 300,
    mcp_call: 600,
    command_of_a_wait: 600,
}


async def _tried(case, lab):
    """The time that it took, and what is wrong if anything is."""
    began, stated = time.monotonic(), _STATED_SECONDS[case]
    try:
        async with asyncio.timeout(stated + 4 * _SLACK_SECONDS):
            await case(lab)
    except Exception as error:
        return time.monotonic() - began, repr(error)
    took = time.monotonic() - began
    return took, "It was cut short." if took < stated else ""


async def measure():
    waiting.patience, waiting.longest_pause = 1000, 1
    async with AsyncExitStack() as opened:
        scratch = Path(opened.enter_context(tempfile.TemporaryDirectory(prefix="outlast-bench-")))
        stack, labs = opened.enter_context(Stack(scratch)), {}
        for case in _STATED_SECONDS:
            (folder := scratch / case.__name__).mkdir()
            model = opened.enter_context(ScriptedModel(lambda _: None))
            labs[case] = await opened.enter_async_context(lab_on(stack, model, folder))
        capping.cap_memory(worker := stack.state.worker)
        outcomes = await asyncio.gather(*(_tried(case, lab) for case, lab in labs.items()))
        megabytes, left = capping.peak_megabytes(worker), [one for one in stack.commands() if one.name() == "sleep"]
    for (case, stated), (took, fault) in zip(_STATED_SECONDS.items(), outcomes, strict=True):
        if fault:
            print(f"  {case.__name__} fails: {fault}", flush=True)
        yield Figure(f"{case.__name__}, stated as {stated} s", took, "s", stated + _SLACK_SECONDS)
    yield Figure("cases that fail", sum(bool(fault) for _, fault in outcomes), "", 0)
    yield Figure("commands that still hang", len(left), "", 0)
    yield Figure("most memory of the stack's worker", megabytes, "MB", capping.MEGABYTES)
