"""Scripts for the model. They go by what a request holds, so a repeated request gets the same reply."""

import itertools
import json
import threading

from outlast.clients.demo.scripted import Call, Raw, Reply


def call(name, /, **arguments):
    return Call(name, arguments)


def bash(command, **arguments):
    return call("bash", command=command, **arguments)


def task(prompt, agent="general", **arguments):
    return call("task", description=prompt, prompt=prompt, subagent_type=agent, **arguments)


def gated(gate="go"):
    """A piece of a shell line that waits until the test creates this file."""
    return f"until [ -e {gate} ]; do sleep 0.02; done"


def as_answer(line, request):
    """A line is text, a call, a list of calls, a whole answer, or a function from the request to any of these."""
    if callable(line):
        return as_answer(line(request), request)
    if isinstance(line, str):
        return Reply(line)
    if isinstance(line, Call | list):
        return Reply(calls=line if isinstance(line, list) else [line])
    return line


def lines(*steps):
    """One line for each step, and "Done." after the last."""
    return lambda request: as_answer(steps[request.step] if request.step < len(steps) else "Done.", request)


def cast(**roles):
    """A list of lines for each session, which is known by its first prompt."""
    return lambda request: lines(*roles[prompt_of(request)])(request)


def attempts(*tries):
    """A line that differs each time it is asked for. The last one stays."""
    remaining = list(tries)
    return lambda _: remaining.pop(0) if len(remaining) > 1 else remaining[0]


def in_turn(line, summary="The handover."):
    """For a job that outlives its context: `line(number)` counts from 1, and summaries are answered apart."""
    numbers = itertools.count(1)
    return lambda request: as_answer(summary if asks_for_a_summary(request) else line(next(numbers)), request)


def asks_for_a_summary(request):
    return "tools" not in request.body


def tokens_in(request):
    """At four bytes a token, with all of the JSON's framing counted."""
    return len(json.dumps(request.body, ensure_ascii=False).encode()) // 4


def prompt_of(request):
    return request.contents("user")[0]


class Held:
    """A line that the model holds back until the test lets it go."""

    def __init__(self, line):
        self._line = line
        self._go = threading.Event()
        self.asked = False

    def __call__(self, _request):
        self.asked = True
        self._go.wait(200)
        return self._line

    def release(self):
        self._go.set()


def refusal(status, message, **headers):
    error = {"error": {"type": "error", "code": status, "message": message}}
    return Raw([json.dumps(error)], status, {name.replace("_", "-"): value for name, value in headers.items()})
