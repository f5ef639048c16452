"""`fetch` and `push`, and `leave`, which gives up the worktree of a pull request that has been merged."""

import asyncio

from pydantic import Field

from outlast.activities.playbooks.tools import records
from outlast.activities.playbooks.tools.forge.base import Desk, ForgeArguments, ForgeTool
from outlast.activities.tools.arguments import ToolArguments
from outlast.activities.tools.base import CallContext, Tool, ToolError, ToolResult
from outlast.base import faults
from outlast.base.text import clean, one_line
from outlast.contracts.record import Record
from outlast.contracts.workspace import Merged, Workspace
from outlast.forges import words
from outlast.jobs import control
from outlast.permissions.access import Access
from outlast.store import Transaction
from outlast.store.session import Session
from outlast.workspaces.git import Git, GitError, git_in
from outlast.workspaces.snapshots.diffs import Patch, between
from outlast.workspaces.worktrees import commits, landing, pushing, removing
from outlast.workspaces.worktrees.checkout import Checkout, git_at, listed
from outlast.workspaces.worktrees.sharing import Sharing
from outlast.workspaces.worktrees.surveying import Copies

_MOST_PUSHES = 5
_LEFT_OVER = "Go on with the work"


class FetchArguments(ForgeArguments):
    base: bool = False


class PushArguments(ForgeArguments):
    message: str = Field(pattern=r"\S")


class Fetch(ForgeTool[FetchArguments]):
    name = "fetch"
    arguments = FetchArguments

    def title(self, arguments: FetchArguments, workspace: Workspace) -> str:
        return "the branch and its base" if arguments.base else "the branch"

    async def ask(self, arguments: FetchArguments, desk: Desk) -> ToolResult:
        sharing = _sharing(desk)
        _, conflicts = await _take_in(desk, sharing, desk.worktree.shared, _LEFT_OVER)
        if arguments.base and not conflicts:
            base = (await desk.forge.pull(desk.pull.number)).base if desk.worktree.pull else desk.base
            if tip := await desk.tip(base):
                conflicts = await asyncio.to_thread(sharing.catch_up, base, tip)
                faults.reach("pull.caught_up")
                await desk.note(base=tip)
        return _result("Up to date.", conflicts)


class Push(ForgeTool[PushArguments]):
    name = "push"
    arguments = PushArguments

    def title(self, arguments: PushArguments, workspace: Workspace) -> str:
        return arguments.message

    async def ask(self, arguments: PushArguments, desk: Desk) -> ToolResult:
        sharing, worktree = _sharing(desk), desk.worktree
        shared, message = worktree.shared, f"{words.inert(one_line(arguments.message, 200))}\n"
        for _ in range(_MOST_PUSHES):
            theirs, conflicts = await _take_in(desk, sharing, shared, message)
            head, shared = await asyncio.to_thread(lambda: sharing.head), theirs or shared
            if conflicts:
                return _result("", conflicts)
            if not theirs and not await asyncio.to_thread(commits.differences, sharing.git, worktree.base, head):
                return _result("Nothing to push.")
            if head == theirs:
                earlier = await asyncio.to_thread(_pushed_earlier, desk, sharing.git, head)
                return _result(f"Pushed {earlier[:12]}." if earlier else "Nothing to push.", commit=earlier)
            if worktree.pull and (state := (await desk.forge.pull(worktree.pull.number)).state) != "open":
                return _result(f"Not pushed, since the pull request is {state}.")
            await desk.tip(desk.base)  # What has reached it since is no longer private.
            await asyncio.to_thread(_vet, desk, sharing.checkout, head, theirs)
            await desk.context.journal.note(_Pushing(commit=head))
            faults.reach("pull.push_prepared")
            if await _pushed(desk, sharing.checkout, head, theirs):
                faults.reach("pull.pushed")
                await desk.note(shared=head)
                return _result(f"Pushed {head[:12]}.", commit=head)
        raise ToolError(f"{worktree.branch} moved during each of {_MOST_PUSHES} pushes. Resume to try again.")


class _Pushing(Record):
    commit: str


def _pushed_earlier(desk: Desk, git: Git, head: str) -> str:
    """By an attempt that was killed, or by a call that was aborted before there was a pull request."""
    if (note := desk.context.journal.recall(_Pushing)) and commits.contains(git, head, note.commit):
        return note.commit
    return head if not desk.worktree.pull and commits.differences(git, desk.worktree.base, head) else ""


def _vet(desk: Desk, checkout: Checkout, head: str, theirs: str) -> None:
    """In the person's own checkout, and without the token."""
    git, worktree = git_in(desk.context.workspace.project, desk.context.environment), desk.worktree
    if private := pushing.private_commits(git, head, desk.base, worktree.base if worktree.starts_from else ""):
        raise ToolError(
            f"{worktree.branch} was not pushed, since it has commits of yours that origin lacks: "
            f"{listed([commit[:12] for commit in private])}. Push them, or take them out of it. Then resume."
        )
    pushing.run_hook(git, checkout, head, theirs)


def _sharing(desk: Desk) -> Sharing:
    checkout = Checkout.of(desk.worktree, desk.holder.workspace)
    git = git_in(checkout.folder, desk.context.environment).having(**checkout.git.variables).without_hooks()
    return Sharing(git, checkout, desk.context.call_id)


async def _take_in(desk: Desk, sharing: Sharing, shared: str, message: str) -> tuple[str, list[str]]:
    """Commit the work, on top of the forge's branch. Returns the tip of that, and what conflicts."""
    conflicts = await asyncio.to_thread(sharing.commit, message, shared or desk.worktree.base)
    theirs = await desk.tip(desk.worktree.branch)
    if theirs and not conflicts:
        shared = await asyncio.to_thread(pushing.last_published, sharing.git, desk.worktree.branch, shared)
        conflicts = await asyncio.to_thread(sharing.take_in, theirs, shared, message)
        faults.reach("pull.taken_in")
        await desk.note(shared=theirs)
    return theirs, conflicts


async def _pushed(desk: Desk, checkout: Checkout, head: str, theirs: str) -> bool:
    """False if someone was quicker."""
    try:
        await desk.reach(lambda: pushing.push(desk.git, checkout, head, theirs))
    except GitError:
        if await desk.tip(checkout.branch) == theirs:
            raise
        return False
    return True


def _result(text: str, conflicts: list[str] | None = None, commit: str = "") -> ToolResult:
    said = f"Conflicts in: {listed(conflicts)}." if conflicts else text
    return ToolResult(said, {"pushed": {"conflicts": [*map(clean, conflicts or ())], "commit": commit}})


class Leave(Tool[ToolArguments]):
    name = "leave"
    arguments = ToolArguments

    def title(self, arguments: ToolArguments, workspace: Workspace) -> str:
        return "the worktree of the merged pull request"

    def accesses(self, arguments: ToolArguments, workspace: Workspace) -> list[Access]:
        return []

    def may_change_files(self, arguments: ToolArguments) -> bool:
        return False

    async def run(self, arguments: ToolArguments, context: CallContext) -> ToolResult:
        session = context.scope.session
        if not (merged := await _record_merge(session, context) if session.worktree else session.merged[-1]):
            return ToolResult("It is kept, since it has work that the pull request lacked.")
        faults.reach("pull.left")
        checkout = Checkout.of(merged.worktree, merged.workspace)
        notes = await asyncio.to_thread(removing.remove, context.host.home, checkout, Copies(merged.commit))
        return ToolResult(clean(" ".join(notes)) or "Removed.")


async def _record_merge(session: Session, context: CallContext) -> Merged | None:
    worktree = session.worktree
    assert worktree and worktree.pull
    git, last = git_at(worktree.origin.root), worktree.pull.last_head
    work = await asyncio.to_thread(landing.work_of, Checkout.of(worktree, session.workspace), worktree, _LEFT_OVER)

    def is_all_merged() -> bool:
        is_ahead = last != work and commits.resolve(git, last) and commits.contains(git, work, last)
        return work == worktree.shared and not is_ahead

    if not await asyncio.to_thread(is_all_merged):
        return None
    patch = Patch(files=tuple(await asyncio.to_thread(between, git, worktree.base, work, "--binary")))

    def record(tx: Transaction) -> Merged:
        patch_id = tx.blobs.put(patch.model_dump_json())
        merged = Merged(worktree=worktree, workspace=session.workspace, commit=work, patch_id=patch_id)
        control.leave_worktree(tx, session.id, merged)
        return merged

    return await records.attempt_of(context).write(record)
