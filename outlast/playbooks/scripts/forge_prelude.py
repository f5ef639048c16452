# The names of forge.pyi. This follows prelude.py, for a playbook that uses them.

import re as _re


@_dataclass(frozen=True)
class Issue:
    number: int
    title: str
    text: str
    url: str
    is_open: bool
    branch: str
    comments: list


@_dataclass(frozen=True)
class Pushed:
    conflicts: list
    commit: str


@_dataclass(frozen=True)
class Failure:
    name: str
    log: str


@_dataclass(frozen=True)
class Comment:
    id: str
    author: str
    text: str
    place: str
    hunk: str


@_dataclass(frozen=True)
class News:
    ending: str
    failures: list
    comments: list
    has_conflict: bool
    is_ready: bool


def _issue(got):
    fields = got["issue"]
    return Issue(**(fields | {"comments": [Comment(**one) for one in fields["comments"]]}))


class _Forge:
    def __init__(self):
        self._seen = []
        self._seen_before = []
        self._taken = []
        self._ready = ""

    async def issue(self, number):
        return _issue(await _call("read_issue", None, {"number": number}))

    async def labelled(self, label, *, every=None):
        while True:
            got = await _call("next_issue", None, {"label": label, "every": every, "skip": list(self._taken)})
            issue = _issue(got)
            if issue.number not in self._taken:  # Several calls may wait side by side.
                self._taken.append(issue.number)
                if got["is_free"]:
                    return issue
                if got.get("remark"):
                    print(got["remark"])

    async def fetch(self, *, base=False):
        return Pushed(**(await _call("fetch", None, {"base": base}))["pushed"])

    async def push(self, message):
        return Pushed(**(await _call("push", None, {"message": message}))["pushed"])

    async def open(self, title, body, *, closes=None):
        return (await _call("open_pull", None, {"title": title, "body": body, "closes": closes}))["text"]

    async def news(self, *, issue=None, every=None, to_merge=False):
        asked = {"seen": list(self._seen), "issue": issue, "every": every, "to_merge": to_merge}
        got = (await _call("news", None, asked))["news"]
        self._seen_before, self._seen = self._seen, self._seen + got["ids"]
        self._ready = got["ready"]
        failures, comments = [Failure(**one) for one in got["failures"]], [Comment(**one) for one in got["comments"]]
        return News(got["ending"], failures, comments, got["has_conflict"], bool(got["ready"]))

    def put_back(self):
        self._seen = self._seen_before

    def answers(self, comments, said):
        pieces = _re.split(r"(?m)^\W{0,4}\[(\d+)\][*:.\s]*", said)
        numbered = {int(pieces[at]): pieces[at + 1].strip() for at in range(1, len(pieces), 2)}
        found = [(one, numbered[index]) for index, one in enumerate(comments, 1) if numbered.get(index)]
        rest = [one for index, one in enumerate(comments, 1) if not numbered.get(index)]
        rest = [one for one in rest if one.place] or rest[:1]
        if found:  # What it said before the first number goes with the first answer.
            found[0] = (found[0][0], f"{pieces[0].strip()}\n\n{found[0][1]}".strip())
        elif rest:
            found.append((rest.pop(0), said))
        return found + [(one, "My other answer covers this too.") for one in rest]

    async def comment(self, text, *, answers=None):
        await _call("comment", None, {"text": text, "answers": answers and answers.id})

    async def merge(self):
        ready, seen = self._ready, self._seen
        if not ready:
            raise RuntimeError("The last news did not find the pull request ready to merge.")
        self._seen = [*seen, ready]
        got = await _call("merge_pull", None, {"seen": seen, "ready": ready})
        if got.get("is_refused"):
            raise RuntimeError(got["text"])
        self._seen = [one for one in self._seen if one != ready]


forge = _Forge()
