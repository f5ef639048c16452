"""What the forge's calls share: the connection, the branch, and what to do when the forge is down or refuses."""

import asyncio
from abc import abstractmethod
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from subprocess import TimeoutExpired
from typing import TypeVar

from outlast.activities.playbooks.tools import records
from outlast.activities.tools.arguments import ToolArguments
from outlast.activities.tools.base import CallContext, Later, Tool, ToolError, ToolResult, failing_the_call
from outlast.contracts.forge import ForgeKey, PullRequest
from outlast.contracts.reasons import Why
from outlast.contracts.workspace import Workspace, Worktree
from outlast.forges import locating
from outlast.forges.protocol import Forge, ForgeDown, NoAccess
from outlast.jobs import sleeping, states
from outlast.permissions.access import Access, Use
from outlast.store import Transaction
from outlast.store.session import Session
from outlast.workspaces.git import Git, GitError
from outlast.workspaces.worktrees import pushing

WAKING_EVENT = "forge"
_LEAST_PAUSE_SECONDS = 10

Result = TypeVar("Result")


class ForgeArguments(ToolArguments):
    name: str
    """The same for every try at this call."""
    trusted: bool = False
    every: float | None = None


Arguments = TypeVar("Arguments", bound=ForgeArguments)


@dataclass(frozen=True)
class Desk:
    context: CallContext
    key: ForgeKey

    @cached_property
    def forge(self) -> Forge:
        return locating.connect(self.key.repository, self.key.token)

    @property
    def base(self) -> str:
        return self.context.scope.root.terms.base_branch

    @property
    def holder(self) -> Session:
        """The session whose worktree the playbook is in."""
        if found := next((session for session in self.context.scope.lineage if session.worktree), None):
            return found
        raise ToolError("A pull request needs a worktree, and the playbook has none.")

    @property
    def worktree(self) -> Worktree:
        assert self.holder.worktree is not None
        return self.holder.worktree

    @property
    def pull(self) -> PullRequest:
        if self.worktree.pull is None:
            raise ToolError("No pull request has been opened.")
        return self.worktree.pull

    @cached_property
    def git(self) -> Git:
        """In the person's own checkout."""
        return pushing.signed_in(self.context.workspace.project, self.context.secrets.environment, self.key)

    async def note(self, **changes: object) -> None:
        await records.attempt_of(self.context).write(_change_worktree, self.holder.id, changes)

    async def reach(self, use_git: Callable[[], Result]) -> Result:
        """The forge's API says better than git whether it is down or refuses the token. git may be down alone."""
        with suppress(GitError, TimeoutExpired):
            return await asyncio.to_thread(use_git)
        await self.forge.access()
        try:
            return await asyncio.to_thread(use_git)
        except TimeoutExpired:
            raise ForgeDown("git got no answer in time.") from None
        except GitError as error:
            raise ForgeDown(str(error)) if pushing.is_outage(error) else error from None

    async def tip(self, branch: str) -> str:
        return await self.reach(lambda: pushing.remote_tip(self.git, branch))

    async def take_wakings(self) -> None:
        """Before a look, which answers them all."""

        def take(tx: Transaction) -> None:
            while sleeping.take(tx, self.context.scope.session.id, WAKING_EVENT) is not None:
                pass

        ids = [session.id for session in self.context.scope.lineage]
        if await self.context.host.store.read(lambda tx: tx.inbox.first_event(ids, WAKING_EVENT)):
            await records.attempt_of(self.context).write(take)

    def not_yet(self, what: str, every: float | None) -> Later:
        return Later(what, every or max(_LEAST_PAUSE_SECONDS, sleeping.pause_after(self.context.sleep)), WAKING_EVENT)


class ForgeTool(Tool[Arguments]):
    def accesses(self, arguments: Arguments, workspace: Workspace) -> list[Access]:
        return [] if arguments.trusted else [Use("forge", self.name)]

    def may_change_files(self, arguments: Arguments) -> bool:
        """What others have pushed is no more the job's doing than a person's edits are."""
        return False

    @abstractmethod
    async def ask(self, arguments: Arguments, desk: Desk) -> ToolResult: ...

    async def run(self, arguments: Arguments, context: CallContext) -> ToolResult:
        if not (key := context.secrets.forge):
            raise ToolError("Only a playbook that a person starts, and that has `await forge.`, can use the forge.")
        with failing_the_call():
            return await self._ask_or_wait(arguments, context, key)

    async def _ask_or_wait(self, arguments: Arguments, context: CallContext, key: ForgeKey) -> ToolResult:
        try:
            return await self.ask(arguments, Desk(context, key))
        except ForgeDown as down:
            pause = max(down.seconds or 0, arguments.every or sleeping.pause_after(context.sleep))
            raise Later(f"Waiting for the forge. {str(down).rstrip('.')}", pause) from None
        except NoAccess as refusal:
            root = context.scope.root.id
            reason = f"{refusal}\nFrom a shell with a token that works: outlast resume {root} --reload"
            await records.attempt_of(context).write(states.hold, root, Why.FORGE_REFUSED.because(context.mask(reason)))
            raise Later("Waiting for a token that works", 1) from None


def _change_worktree(tx: Transaction, session_id: str, changes: dict[str, object]) -> None:
    if worktree := tx.sessions.get(session_id).worktree:
        tx.sessions.set_identity(session_id, worktree=worktree.model_copy(update=changes))
        tx.sessions.announce(session_id)
