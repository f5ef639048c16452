"""Judges a job by its files, the model's log and its exported transcripts. It imports nothing of outlast."""

import itertools
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

KINDS = (
    "effects repeated",
    "results lost",
    "inputs lost, repeated or out of order",
    "committed model calls asked again",
    "repeated requests with no interruption on record",
    "malformed transcripts",
    "trees that differ",
    "jobs stuck",
    "processes left behind",
)
REPEATED, LOST, INPUTS, ASKED_AGAIN, UNRECORDED, MALFORMED, TREE, STUCK, LEFT = KINDS


@dataclass(frozen=True)
class Evidence:
    files: dict
    log: dict
    """Each role's exchanges with the model, in order."""
    transcripts: dict
    """Each role's messages, as exported."""
    steers: list
    """Those that were acknowledged."""


def files_in(folder):
    paths = sorted(folder.rglob("*"))
    return {str(path.relative_to(folder)): path.read_text() if path.is_file() else "" for path in paths}


def judge(seen, undisturbed):
    """Yields the kind and the details of each violation."""
    marks = Counter(re.findall(r"mark\d+\.", "".join(seen.files.values())))
    yield from ((REPEATED, mark) for mark, count in marks.items() if count > 1)
    if seen.files != undisturbed.files:
        yield TREE, sorted(seen.files.items() ^ undisturbed.files.items())
    for role, expected in undisturbed.log.items():
        exchanges = seen.log.get(role)
        if not exchanges or _results(exchanges) != _results(expected):
            yield LOST, (role, exchanges and set(_results(exchanges)) ^ set(_results(expected)))
            continue
        if (said := _contents(exchanges[-1], "user")[1:]) != (seen.steers if role == "lead" else []):
            yield INPUTS, (role, said)
        yield from _repeats(role, exchanges, seen.transcripts[role])
        yield from ((MALFORMED, (role, flaw)) for flaw in _flaws(exchanges, seen.transcripts[role]))


def left_behind(*folders):
    """Commands work in their job's folder, and keepers in their own."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if any(Path(process.cwd()).is_relative_to(folder) for folder in folders):
                found.append((LEFT, process.cmdline()))
    return found


def _contents(exchange, role):
    return [message["content"] for message in exchange.messages if message["role"] == role]


def _results(exchanges):
    """Less what timing decides: ids, and which of two overlapping commands is credited with a file."""
    return [re.sub(r"ses_\w+|Reply \d+|\n\nFiles changed: .*", "", text) for text in _contents(exchanges[-1], "tool")]


def _parts(message, kind):
    return [part for part in message["parts"] if part["type"] == kind]


def _repeats(role, exchanges, transcript):
    committed, interruptions = [], Counter()
    for message in transcript:
        retries = _parts(message, "retry")
        interruptions[len(committed)] += sum(part["error"]["name"] == "InterruptedError" for part in retries)
        committed += [part["text"] for part in _parts(message, "text") if message["info"].get("finish")]
    replies = {}
    for exchange in exchanges:
        replies.setdefault(len(_contents(exchange, "assistant")), []).append(exchange.reply)
    for step, served in replies.items():
        if committed[step : step + 1] != served[-1:]:
            yield ASKED_AGAIN, (role, step, served, committed)
        if len(served) - 1 > interruptions[step]:
            yield UNRECORDED, (role, step, served)


def _flaws(exchanges, transcript):
    for message in transcript:
        info = message["info"]
        if info["role"] == "assistant" and not (
            info["time"].get("completed") and (info.get("finish") or info.get("error"))
        ):
            yield f"{info['id']} is open"
        if info.get("finish") and [len(_parts(message, kind)) for kind in ("step-start", "step-finish")] != [1, 1]:
            yield f"{info['id']} is not one step"
        if any(part["state"]["status"] not in ("completed", "error") for part in _parts(message, "tool")):
            yield f"{info['id']} has an open call"
    for exchange in exchanges:
        for index, message in enumerate(exchange.messages):
            following = itertools.takewhile(lambda item: item["role"] == "tool", exchange.messages[index + 1 :])
            called = [call["id"] for call in message.get("tool_calls", ())]
            if message["role"] != "tool" and called != [item["tool_call_id"] for item in following]:
                yield f"the request for {exchange.reply} parts a call from its result"
