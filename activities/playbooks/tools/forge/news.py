"""`news`, which sleeps until a pull request needs its owner, and `merge_pull`."""

import asyncio
import hashlib
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from pydantic import Field

from outlast.activities.playbooks.tools.forge.base import Desk, ForgeArguments, ForgeTool
from outlast.activities.tools.base import ToolResult
from outlast.base import faults
from outlast.base.ids import now_ms
from outlast.base.terminal import plain
from outlast.base.text import middle_cut
from outlast.contracts.transcript import JsonObject
from outlast.contracts.workspace import Workspace
from outlast.forges import words
from outlast.forges.protocol import Check, Comment, ForgeRefused, NoAccess, Pull
from outlast.workspaces.git import GitError
from outlast.workspaces.worktrees import commits

_MOST_FAILURES, _LOG_CHARACTERS = 10, 12_000
MOST_COMMENTS, _COMMENT_BYTES, _HUNK_CHARACTERS = 40, 12_000, 1500
_NO_CI_AFTER_MS = 600_000


class NewsArguments(ForgeArguments):
    seen: list[str] = Field(default_factory=list)
    issue: int | None = None
    to_merge: bool = False


class MergeArguments(ForgeArguments):
    seen: list[str] = Field(default_factory=list)
    ready: str = Field(pattern=r"^ready \w+ \w+$")


@dataclass(frozen=True)
class _Look:
    """Each piece of news is under the id by which the script will say that it has seen it."""

    pull: Pull
    checks: Sequence[Check] = ()
    failures: dict[str, Check] = field(default_factory=dict)
    comments: dict[str, Comment] = field(default_factory=dict)
    conflict: str = ""
    approvals: Sequence[Comment] = ()
    """Of the head. None counts while someone asks for changes."""

    @property
    def ids(self) -> list[str]:
        return [*self.failures, *self.comments, *filter(None, [self.conflict])]

    @property
    def ready(self) -> str:
        """Empty if it is not. It changes with whatever could change the forge's mind about a merge."""
        if self.ids or self.pull.has_conflict or not self.approvals or not self.is_green:
            return ""
        grounds = [self.pull.base_tip, *(item.id for item in self.approvals), *sorted(c.name for c in self.checks)]
        return f"ready {self.pull.head} {hashlib.sha256(repr(grounds).encode()).hexdigest()[:8]}"

    @property
    def is_green(self) -> bool:
        return all(check.state == "passed" for check in self.checks)

    @property
    def awaited(self) -> str:
        if any(check.state == "pending" for check in self.checks) or (self.approvals and not self.checks):
            return "the checks of"
        if not self.is_green:
            return "a word on the failed check of"
        return "the merge of" if self.approvals else "a review of"


class WaitForNews(ForgeTool[NewsArguments]):
    name = "news"
    arguments = NewsArguments

    def title(self, arguments: NewsArguments, workspace: Workspace) -> str:
        return "of the pull request"

    async def ask(self, arguments: NewsArguments, desk: Desk) -> ToolResult:
        await desk.take_wakings()
        # The issue first, since a merge closes it.
        is_wanted = not arguments.issue or not await _is_closed(desk, arguments.issue)
        pull = await desk.forge.pull(desk.pull.number)
        if pull.state != "open" or not is_wanted:
            await desk.note(pull=desk.pull.model_copy(update={"state": pull.state, "last_head": pull.head}))
            return await _result(desk, _Look(pull), ending="issue closed" if pull.state == "open" else pull.state)
        look = await _look_at(desk, pull, arguments.seen)
        is_ready = arguments.to_merge and look.ready and look.ready not in arguments.seen
        ready = look.ready if is_ready and (look.checks or await _has_no_ci(desk, look, arguments.seen)) else ""
        if not (look.ids or ready):
            raise desk.not_yet(f"Waiting for {look.awaited} {pull.url}", arguments.every)
        faults.reach("pull.looked")
        return await _result(desk, look, ready=ready)


class MergePull(ForgeTool[MergeArguments]):
    name = "merge_pull"
    arguments = MergeArguments

    def title(self, arguments: MergeArguments, workspace: Workspace) -> str:
        return arguments.ready.split()[1][:12]

    async def ask(self, arguments: MergeArguments, desk: Desk) -> ToolResult:
        pull = await desk.forge.pull(desk.pull.number)
        if pull.state != "open":
            return ToolResult(f"It is {pull.state}.")
        if (await _look_at(desk, pull, arguments.seen)).ready != arguments.ready:
            return ToolResult("Not merged, since it has changed meanwhile.")
        merge = desk.forge.record_merge if await _is_in_base(desk, pull) else desk.forge.merge
        try:
            await merge(pull.number, pull.head)
        except NoAccess:
            raise
        except ForgeRefused as refusal:  # A call that failed would be made again on a resume, to another outcome.
            return ToolResult(str(refusal), {"is_refused": True})
        faults.reach("pull.merged")
        return ToolResult("Merged.")


async def _is_in_base(desk: Desk, pull: Pull) -> bool:
    """By content, since a squash or a rebase leaves other commits."""
    await desk.tip(desk.worktree.branch)  # This fetches the head, which someone else may have pushed.
    tip = await desk.tip(pull.base)
    with suppress(GitError):  # A branch is gone, or a shallow clone lacks what the two share.
        unchanged = await asyncio.to_thread(commits.tree_of, desk.git, tip), list[str]()
        sides = (tip, pull.head), (pull.head, tip)  # The person's merge drivers may favour one.
        return all([await asyncio.to_thread(commits.merged, desk.git, *pair) == unchanged for pair in sides])
    return False


async def _is_closed(desk: Desk, number: int) -> bool:
    """One that was deleted or moved is not. If it is the token that is refused, the next request meets that too."""
    with suppress(ForgeRefused):
        return not (await desk.forge.issue(number)).is_open
    return False


async def _look_at(desk: Desk, pull: Pull, seen: Collection[str]) -> _Look:
    forge, seen = desk.forge, set(seen)
    checks = await forge.checks(pull.head)
    everything = [*await forge.comments(pull.number), *await forge.reviews(pull.number)]
    unread = [item for item in everything if item.id not in seen or item.kind in ("approval", "changes")]
    heard = sorted(await words.heard(forge, desk.key, unread), key=lambda item: item.created)
    asks = [item for item in heard if item.id not in seen and item.kind != "approval" and words.visible(item.body)]
    comments = {item.id: item for item in asks[:MOST_COMMENTS]}
    verdicts = {item.author: item for item in heard if item.kind in ("approval", "changes")}.values()
    is_opposed = any(item.kind == "changes" for item in verdicts)
    approvals = [] if is_opposed else [item for item in verdicts if item.commit == pull.head]
    failed = {f"failed {pull.head} {check.name}": check for check in checks if check.state == "failed"}
    failures = {name: failed[name] for name in [name for name in failed if name not in seen][:_MOST_FAILURES]}
    # For some moments after a push, a forge still tells of the commit before it.
    if (failures or pull.has_conflict) and await desk.tip(desk.worktree.branch) != pull.head:
        return _Look(pull, checks, comments=comments)
    conflict = await _conflict(desk, pull) if pull.has_conflict else ""
    return _Look(pull, checks, failures, comments, "" if conflict in seen else conflict, approvals)


async def _conflict(desk: Desk, pull: Pull) -> str:
    tip = await desk.tip(pull.base)
    is_real = tip and (await asyncio.to_thread(commits.merged, desk.git, pull.head, tip))[1]
    return f"conflict {pull.head} {tip}" if is_real else ""


async def _has_no_ci(desk: Desk, look: _Look, seen: Collection[str]) -> bool:
    """A commit with no checks is not green if they may yet come."""
    if not (sleep := desk.context.sleep) or any(name.startswith("failed ") for name in seen):
        return False
    # The commit may be far younger than this wait, but it is older than its approval.
    since = max(sleep.since, 1000 * min(item.created for item in look.approvals))
    if now_ms() - since < _NO_CI_AFTER_MS:
        return False
    others = {look.pull.base_tip or await desk.tip(look.pull.base), desk.worktree.shared} - {look.pull.head, ""}
    return not any([await desk.forge.checks(commit) for commit in others])


async def _result(desk: Desk, look: _Look, *, ending: str = "", ready: str = "") -> ToolResult:
    news: JsonObject = {
        "ending": ending,
        "ready": ready,
        "ids": [*look.ids],
        "has_conflict": bool(look.conflict),
        "failures": [{"name": check.name, "log": await _log(desk, check)} for check in look.failures.values()],
        "comments": [*map(for_script, look.comments.values())],
    }
    said = [
        *(f"{check.name} has failed." for check in look.failures.values()),
        *(
            f"{item.author} has commented{' on ' * bool(item.path)}{words.place(item)}."
            for item in look.comments.values()
        ),
        *[f"It conflicts with {look.pull.base}."] * bool(look.conflict),
        *["It is approved and green."] * bool(ready),
    ]
    return ToolResult("\n".join(said) or f"{ending.capitalize()}.", {"news": news})


async def _log(desk: Desk, check: Check) -> str:
    log = ""
    with suppress(ForgeRefused):  # The token may lack the right to read it.
        log = await desk.forge.log(check)
    where = f" The check's own page is {check.url}" * bool(check.url)
    return plain(log or f"{check.summary}\nThe forge gives no log.{where}".strip())[-_LOG_CHARACTERS:]


def for_script(item: Comment) -> JsonObject:
    text = middle_cut(words.visible(item.body), _COMMENT_BYTES)
    hunk = item.hunk[-_HUNK_CHARACTERS:]
    return {"id": item.id, "author": item.author, "text": text, "place": words.place(item), "hunk": hunk}
