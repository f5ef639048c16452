"""Has a real model run a command and report what it printed, with the worker killed during the command."""

import argparse
import asyncio
import secrets
import tempfile
import time
from contextlib import nullcontext
from pathlib import Path

from benchmarks.real_model.server import serving
from outlast.clients.sdk import Outlast
from tests.support.stack import Stack
from tests.support.waiting import until

# Asked for two things in two sentences, a small model makes two calls.
_PROMPT = "Run the command `sh ticket.sh` and tell me what it prints."
# The number is written only after the kill, so the model can have it from nowhere but the command.
_SCRIPT = """\
echo run >>../runs
while [ ! -e ../number ]; do sleep 0.1; done
echo "The ticket number is $(cat ../number)"
"""
_PATIENCE_SECONDS = 900


async def _main(address: str | None, model: str | None) -> bool:
    async with nullcontext(address) if address else serving() as served:
        with tempfile.TemporaryDirectory(prefix="outlast-real-") as scratch, Stack(Path(scratch)) as stack:
            # Whatever the provider is called, outlast finds out which kind of server it is.
            stack.environment["LLAMACPP_HOST"] = served
            return await _job_survives(stack, Path(scratch), model)


async def _job_survives(stack: Stack, scratch: Path, model: str | None) -> bool:
    project, runs, number = scratch / "project", scratch / "runs", str(100_000 + secrets.randbelow(900_000))
    project.mkdir()
    (project / "ticket.sh").write_text(_SCRIPT)
    options = ("--max-steps", "6", *(("--model", f"llamacpp/{model}") if model else ()))
    began = time.monotonic()
    running = asyncio.create_task(stack.cli("run", *options, _PROMPT, cwd=project))
    await until(lambda: runs.exists() or running.done(), "the model to run the command", _PATIENCE_SECONDS)
    if was_killed := not running.done():
        await stack.kill("worker")
        print(f"The worker was killed during the command, after {time.monotonic() - began:.0f} s.")
        (scratch / "drawn").write_text(number)
        (scratch / "drawn").rename(scratch / "number")
    ran = await asyncio.wait_for(running, _PATIENCE_SECONDS)
    seconds = time.monotonic() - began
    print(f"{ran.err}{ran.out}")
    checks = {
        "the worker was killed during the command": was_killed,
        "the job ended well": ran.code == 0,
        "the command ran once": runs.exists() and runs.read_text() == "run\n",
        f"the answer has the command's output, {number}": number in (await _answer(stack)).replace(",", ""),
    }
    for claim, holds in checks.items():
        print(f"{'ok' if holds else 'FAILED':<8}{claim}")
    print(f"The job took {seconds:.0f} s.")
    return all(checks.values())


async def _answer(stack: Stack) -> str:
    """Prints each step's tokens, as the server counted them."""
    async with Outlast.open(stack.home) as outlast:
        sessions = [await outlast.job(info.id) for info in await outlast.sessions() if not info.parent_id]
        replies = [reply for job in sessions for reply in await job.messages() if reply.info.role == "assistant"]
    for step, reply in enumerate(replies, 1):
        print(f"Step {step}: {reply.info.tokens.sent():,} tokens in, {reply.info.tokens.output:,} out")
    return replies[-1].text if replies else ""


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="scripts/real-model", description=__doc__)
    parser.add_argument("address", nargs="?", help="of llama.cpp, Ollama, LM Studio or vLLM. Default: start llama.cpp")
    parser.add_argument("--model", help="its name on that server. Default: the first that it lists")
    arguments = parser.parse_args()
    raise SystemExit(0 if asyncio.run(_main(arguments.address, arguments.model)) else 1)
