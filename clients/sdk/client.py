"""The SDK's entry point."""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Self

from outlast import worktrees
from outlast.clients.sdk import copying, housekeeping, loading
from outlast.clients.sdk.connection import Connection
from outlast.clients.sdk.inputs import make_input
from outlast.clients.sdk.job import Job
from outlast.clients.sdk.project import Project
from outlast.clients.sdk.terms import Reading, Wishes, terms_for
from outlast.clients.sdk.views import (
    PendingRequest,
    ProcessStatus,
    SessionInfo,
    StackStatus,
    StoreStatus,
    TemporalStatus,
)
from outlast.errors import UsageError
from outlast.home import Home
from outlast.ids import derived_id, new_session_id, now_ms
from outlast.jobs import control, decisions, secrets
from outlast.jobs.scope import Scope
from outlast.settings import Budget
from outlast.store import Store, Transaction
from outlast.store.inbox import Input
from outlast.store.records import Session
from outlast.store.requests import Decision, RequestKind
from outlast.text import clean, one_line
from outlast.workers.stack import launch
from outlast.workers.stack.state import read_state
from outlast.workspace import Workspace, Worktree


class Outlast:
    """The jobs of one home. The stack is started when something needs it, and stays up afterwards."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._store = connection.store

    @classmethod
    @asynccontextmanager
    async def open(
        cls, home: Path | str | None = None, *, progress: Callable[[str], None] = lambda _: None
    ) -> AsyncIterator[Self]:
        """`progress` gets warnings, and news of slow things such as the stack's start."""
        opened = Home.open(home)
        store = await Store.open(opened.database_url)
        try:
            yield cls(Connection(opened, store, progress))
        finally:
            store.close()

    async def run(
        self,
        prompt: str,
        *,
        directory: Path | str | None = None,
        session: str | None = None,
        agent: str | None = None,
        model: str | None = None,
        files: Sequence[Path | str] = (),
        title: str | None = None,
        auto: bool = False,
        until: str | None = None,
        budget: Budget | None = None,
        worktree: bool = False,
        trust: loading.Trust = False,
        id: str | None = None,
        environment: Mapping[str, str] | None = None,
    ) -> Job:
        """Start a job, in a new session or in `session`, and return once it is stored. One `id` is one job."""
        self._connection.refuse_agents()
        item = make_input(prompt, id, "follow_up", files)
        environment = loading.environment_or_ours(environment)
        if session:
            session_id = (await self.job(session)).id
        else:
            session_id = derived_id("ses", item.key) if id else new_session_id()
        if await self._store.read(lambda tx: tx.inbox.has_seen(session_id, item.key)):
            self._connection.progress(f"A job with the id {id!r} exists already, so this prompt was not added.")
            return Job(self._connection, session_id)

        current = await self._store.read(Scope.of, session_id) if session else None
        workspace = _workspace(directory, current, environment)
        afresh = current is None or not (current.session.active or current.session.parent_id)
        if worktree and current and not current.session.worktree:
            raise UsageError("Only a new session can be given a worktree.")
        reading = Reading(workspace, environment, trust) if afresh else None
        wishes = Wishes(agent, model, auto or None, until, budget)
        async with terms_for(self._connection, wishes, current, reading, afresh=afresh) as terms:
            title = one_line(clean(title or prompt), 80)
            place = await self._place(session_id, workspace, worktree and not current)
            unused = await self._store.write(session_id, _submit, session_id, title, place, item, terms)
        if unused:
            secrets.discard(self._connection.home, unused)
        return Job(self._connection, session_id)

    async def import_file(self, path: Path | str, *, directory: Path | str | None = None) -> Job:
        """Add a session from an export, ours or OpenCode's. `run(session=...)` continues it."""
        return Job(self._connection, await copying.import_file(self._connection, Path(path), directory))

    async def gc(self, *, older_than: float = 7 * 86400) -> int:
        """Free what jobs that ended so many seconds ago have left, all but their transcripts. Returns the bytes."""
        return await housekeeping.collect(self._connection, older_than)

    async def job(self, session: str) -> Job:
        """The session with this id, or with this unique start of an id."""
        found = await self._store.read(lambda tx: tx.sessions.lookup(clean(session)))
        return Job(self._connection, found.id)

    async def sessions(self) -> list[SessionInfo]:
        """Oldest first, subagents included."""
        return list(map(SessionInfo.of, await self._store.read(lambda tx: tx.sessions.all())))

    async def pending(self) -> list[PendingRequest]:
        """What waits for a person, in all sessions."""
        return list(map(PendingRequest.of, await self._store.read(lambda tx: tx.requests.pending())))

    async def approve(self, request: str, *, always: bool = False) -> None:
        """Here and below, `request` is a request's id, or a session that has only one such request."""
        await self._decide(request, ["permission"], Decision(verdict="approved"), always=always)

    async def reject(self, request: str, message: str = "") -> None:
        await self._decide(request, ["permission", "question"], Decision(verdict="rejected", message=clean(message)))

    async def answer(self, request: str, *answers: str) -> None:
        """One answer for each question, or one for them all."""
        await self._decide(request, ["question"], Decision(verdict="answered", answers=tuple(map(clean, answers))))

    async def resolve(self, request: str, message: str = "", *, rerun: bool = False) -> None:
        """Go on after an unknown outcome: tell the model so, with `message`, or `rerun` the call."""
        decision = Decision(verdict="rerun" if rerun else "continue", message=clean(message))
        await self._decide(request, ["unknown"], decision)

    async def project(self, directory: Path | str = ".") -> Project:
        """For the command line. Not part of the public interface."""
        environment = loading.environment_or_ours(None)
        workspace = loading.workspace_at(directory, environment)
        loaded = await asyncio.to_thread(loading.load, self._connection.home, workspace, environment, False)
        return Project(workspace, loaded, await self._store.read(lambda tx: tx.requests.grants(str(workspace.root))))

    async def forget_approvals(self, directory: Path | str = ".") -> None:
        """Take back all that was approved for good in this project."""
        root = str(loading.workspace_at(directory, {}).root)
        await self._store.write(root, lambda tx: tx.requests.forget_grants(root))

    async def up(self) -> StackStatus:
        await self._connection.need_stack()
        return self.status()

    async def down(self) -> bool:
        """Stop the stack; False if it was not running. Commands run on, and jobs go on with its next start."""
        self._connection.refuse_agents()
        return await launch.down(self._connection.home)

    def status(self) -> StackStatus:
        home, store = str(self._connection.home.path), StoreStatus(url=self._store.url)
        state = read_state(self._connection.home)
        if state is None:
            return StackStatus(up=False, home=home, store=store)
        supervisor, temporal, worker = map(state.process, (state.supervisor, state.temporal, state.worker))
        return StackStatus(
            up=state.is_up(),
            home=home,
            version=state.version if worker else None,
            supervisor=supervisor and ProcessStatus(pid=supervisor.pid),
            temporal=temporal
            and TemporalStatus(address=state.address, ui=state.ui, binary=state.binary, pid=temporal.pid),
            workers=(ProcessStatus(pid=worker.pid),) if worker else (),
            store=store,
        )

    async def _place(self, session_id: str, origin: Workspace, isolated: bool) -> tuple[Worktree | None, Workspace]:
        if not isolated:
            return None, origin
        planned, workspace = worktrees.plan(self._connection.home, session_id, origin)
        made = await asyncio.to_thread(worktrees.create, planned, workspace, uncommitted=False)
        self._connection.progress(f"Working on the branch {made.branch}, from the last commit, in {workspace.root}")
        return made, workspace

    async def _decide(self, name: str, kinds: list[RequestKind], decision: Decision, *, always: bool = False) -> None:
        request = await self._store.read(decisions.find, clean(name), kinds)
        await self._connection.take_control()
        await self._store.write(request.session_id, decisions.decide, request.id, decision, always=always)


def _workspace(directory: Path | str | None, current: Scope | None, environment: Mapping[str, str]) -> Workspace:
    if current is None:
        return loading.workspace_at(directory or ".", environment)
    # The configuration is the person's own checkout's, not that of a worktree in which an agent has been at work.
    own = current.root.worktree.origin if current.root.worktree else current.session.workspace
    if loading.workspace_at(directory or own.directory, environment).directory != own.directory:
        raise UsageError(f"{current.session.id} works in {own.directory}, and cannot move to {directory}.")
    return own


def _submit(
    tx: Transaction,
    session_id: str,
    title: str,
    place: tuple[Worktree | None, Workspace],
    item: Input,
    terms: control.Terms,
) -> str | None:
    """Returns the id of the secrets that nothing refers to any more, if there are any."""
    assert terms.agent and terms.model
    before, (worktree, workspace) = tx.sessions.find(session_id), place
    if before is None:
        session = Session(
            id=session_id,
            root_id=session_id,
            title=title,
            agent=terms.agent,
            model=terms.model,
            workspace=workspace,
            worktree=worktree,
            in_git=(workspace.root / ".git").exists(),
            created=now_ms(),
        )
        control.create(tx, session)
    taken = control.prompt(tx, session_id, item, terms)
    if not terms.configuration:
        return None
    if not taken:
        return terms.configuration.secrets_id
    idle = before and not any(member.active for member in tx.sessions.subtree(session_id)[1:]) and not before.active
    return before.job.secrets_id if before and before.job and idle else None
