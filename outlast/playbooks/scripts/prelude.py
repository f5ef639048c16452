# The names of names.pyi. This runs in the sandbox, before each playbook.
# `_request`, `_strand`, `_report` and `_gist` are answered from outside it.
# `args`, `_draws_apart` and `_has_try` are given.

import asyncio as _asyncio
import random as _random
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


# Each strand has a list that holds the state of `random` while others run. This holds the running strand's list.
_drawing = [[None]]


def _draw_as(draws):
    if _draws_apart and draws is not _drawing[0]:
        _drawing[0][0] = _random.getstate()
        _random.setstate(draws[0])
        _drawing[0] = draws


async def _call(function, key, arguments):
    draws = _drawing[0]
    try:
        return await _request(function, key, arguments)
    finally:
        _draw_as(draws)


async def _fork(lanes, labels):
    """Runs at once the coroutines that `lanes` makes. They call `branch` to begin each strand."""
    fork, draws, seed = _strand("fork", labels), _drawing[0], _draws_apart and _next_draw()

    def branch(label):
        name = _strand("branch", fork, label)
        if _draws_apart:
            _draw_as([_random.Random(f"{seed} {name}").getstate()])

    def join(results):
        _strand("join", fork)
        _draw_as(draws)
        return results

    if not _has_try:  # Nothing goes on after a failure. And an error that passes a handler loses its line.
        return join(await _asyncio.gather(*lanes(branch)))
    try:
        return await _asyncio.gather(*lanes(branch))
    finally:
        join(None)


def _next_draw():
    copy = _random.Random(0)
    copy.setstate(_random.getstate())
    return copy.random()


def _generator():
    return _random.Random(_random.random())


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
    async def outcome(awaitable, branch):
        branch("")
        if not return_exceptions:
            return await awaitable
        try:
            return await awaitable
        except Exception as error:
            return error

    distinct = {id(one): one for one in awaitables}
    results = await _fork(lambda branch: [outcome(one, branch) for one in distinct.values()], [""] * len(distinct))
    by_id = dict(zip(distinct, results, strict=True))
    return [by_id[id(one)] for one in awaitables]


def _label(item):
    label = item.id if isinstance(item, Job) else str(item)
    return (label if label == label.strip(" \t") else repr(label))[:1000]  # Or the blanks would not show.


async def each(items, function, *, limit=8):
    if not 1 <= limit <= 100:
        raise ValueError(f"The limit of each() must be from 1 to 100, not {limit}.")
    items = list(items)
    labels = [_label(item) for item in items]  # Now, before any item's work can change another.
    results, failures, to_do = [None] * len(items), {}, iter(enumerate(items))
    _report("queued", count=len(items))

    async def lane(branch):
        for number, item in to_do:
            label = labels[number]
            branch(label)
            _report("begun")
            try:
                results[number] = await function(item)
                _report("done", label)
            except Exception as error:
                why = _gist(str(error) if isinstance(error, RuntimeError) else f"{type(error).__name__}: {error}")
                failures[number] = " ".join(label[:200].split()) + ": " + why
                _report("failed", label, why)

    await _fork(lambda branch: [lane(branch) for _ in range(min(limit, len(items)))], labels)
    if failures:
        rows = [failures[number] for number in sorted(failures)]
        raise RuntimeError("\n  ".join([f"{len(rows)} of {len(items)} failed:", *rows]))
    return results
