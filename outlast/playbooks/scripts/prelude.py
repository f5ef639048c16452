# The names of names.pyi. This runs in the sandbox, before each playbook.
# `_call`, `_report` and `_gist` are answered from outside it, and `args` is given.

import asyncio as _asyncio
from dataclasses import dataclass as _dataclass


@_dataclass(frozen=True)
class Job:
    id: str
    text: str
    result: object
    files: list
    cost: float


@_dataclass(frozen=True)
class Ran:
    output: str
    code: int


async def _job(function, key, arguments):
    got = await _call(function, key, arguments)
    return Job(got["sessionId"], got["text"], got.get("result"), got["files"], got["cost"])


async def agent(prompt, *, agent=None, model=None, until=None, schema=None, worktree=False, title=None, key=None):
    terms = {"agent": agent, "model": model, "until": until, "schema": schema, "worktree": worktree or None}
    return await _job("agent", key, {"prompt": prompt, "title": title, **terms})


async def tell(job, prompt, *, key=None):
    return await _job("tell", key, {"job": job.id, "prompt": prompt})


async def play(name, args, *, branch=None, title=None):
    return await _job("play", None, {"playbook": name, "args": args, "branch": branch, "title": title})


async def sh(command, *, job=None, timeout=3600, key=None):
    got = await _call("sh", key, {"command": command, "job": job and job.id, "seconds": timeout})
    return Ran(got["text"], got["exit"])


async def land(job, *, check=None, message=None):
    await _call("land", None, {"job": job.id, "check": check or None, "message": message or None})


async def discard(job):
    await _call("discard", None, {"job": job.id})


async def diff(job):
    return (await _call("diff", None, {"job": job.id}))["text"]


async def ask(question, options=(), *, key=None):
    asked = {"question": question, "options": [{"label": option} for option in options]}
    return (await _call("ask", key, {"questions": [asked]}))["answers"][0][0]


async def suspend(reason):
    await _call("suspend", None, {"reason": reason})


async def sleep(seconds):
    await _call("wait", None, {"seconds": max(0, seconds)})


async def wait_for(event, *, timeout=None):
    return (await _call("wait", None, {"event": event, "timeout": timeout})).get("event")


async def wait_until(command, *, every=None, timeout=None):
    got = await _call("wait", None, {"command": command, "every": every, "timeout": timeout})
    return Ran(got["output"], -1 if got["exit"] is None else got["exit"])


def phase(name):
    _report("phase", str(name))


def quote(text):
    return "'" + text.replace("'", "'\\''") + "'"


async def _gather(*awaitables, return_exceptions=False):
    async def outcome(awaitable):
        try:
            return await awaitable
        except Exception as error:
            return error

    return await _asyncio.gather(*[outcome(one) if return_exceptions else one for one in awaitables])


async def each(items, function, *, limit=8):
    if not 1 <= limit <= 100:
        raise ValueError(f"The limit of each() must be from 1 to 100, not {limit}.")
    items = list(items)
    results, failures, to_do = [None] * len(items), {}, iter(enumerate(items))
    _report("queued", count=len(items))

    async def lane():
        for number, item in to_do:
            label = item.id if isinstance(item, Job) else str(item)
            label = label if label == label.strip(" \t") else repr(label)  # Or the blanks would not show.
            _report("begun")
            try:
                results[number] = await function(item)
                _report("done", label)
            except Exception as error:
                why = _gist(str(error) if isinstance(error, RuntimeError) else f"{type(error).__name__}: {error}")
                failures[number] = " ".join(label[:200].split()) + ": " + why
                _report("failed", label, why)

    await _asyncio.gather(*[lane() for _ in range(min(limit, len(items)))])
    if failures:
        rows = [failures[number] for number in sorted(failures)]
        raise RuntimeError("\n  ".join([f"{len(rows)} of {len(items)} failed:", *rows]))
    return results
