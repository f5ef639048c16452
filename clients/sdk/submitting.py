"""From what a person asks for to a job in the store."""

import asyncio
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

from outlast.clients.sdk import loading, prompts, remote
from outlast.clients.sdk.connection import Connection
from outlast.clients.sdk.direct import DirectJobs
from outlast.clients.sdk.inputs import checked_key, make_input
from outlast.clients.sdk.live import UNTITLED
from outlast.clients.sdk.terms import Reading, Wishes, terms_for
from outlast.errors import UsageError
from outlast.home import is_team
from outlast.ids import derived_id, new_session_id, now_ms
from outlast.jobs import answers, control, secrets
from outlast.jobs.scope import Scope
from outlast.store import Transaction
from outlast.store.inbox import Input
from outlast.store.records import Origin, Session
from outlast.text import clean, one_line
from outlast.workspace import Workspace, Worktree
from outlast.worktrees import making
from outlast.worktrees.checkout import Checkout
from outlast.worktrees.hooks import Hooks
from outlast.worktrees.removing import remove


@dataclass(frozen=True)
class Order:
    prompt: str
    command: str | None
    files: Sequence[Path | str]
    title: str | None
    directory: Path | str | None
    worktree: bool
    id: str | None
    environment: Mapping[str, str]
    trust: loading.Trust
    steer: bool
    origin: Origin | None
    piped: str = ""


async def submit(connection: Connection, here: DirectJobs, session_id: str | None, order: Order, wishes: Wishes) -> str:
    store, key = connection.store, checked_key(order.id)
    current = await store.read(Scope.of, session_id) if session_id else None
    session_id = session_id or (await _named_session(connection, key, order) if order.id else new_session_id())
    if await store.read(lambda tx: tx.inbox.has_seen(session_id, key)):
        connection.progress(f"A job with the id {order.id!r} exists already, so this prompt was not added.")
        return session_id
    if order.worktree and current and not current.session.worktree:
        raise UsageError("Only a new session can be given a worktree.")

    if order.origin or (current and connection.is_elsewhere(current.root)):
        await _submit_elsewhere(connection, session_id, key, order, wishes, is_new=current is None)
    else:
        await _submit_here(connection, here, session_id, key, order, wishes, current)
    return session_id


async def _named_session(connection: Connection, key: str, order: Order) -> str:
    """An id names one job in each project. Release 0.1.0 left the project out of the session's id."""
    store = connection.store
    if order.origin:
        project = order.origin.url
    else:
        project = f"{connection.home.host}:{loading.workspace_at(order.directory or '.', order.environment).root}"
    first = await store.read(lambda tx: tx.sessions.find(derived_id("ses", store.tenant, key)))
    if first and (first.origin.url if first.origin else f"{first.host}:{first.workspace.project}") == project:
        return first.id
    return derived_id("ses", store.tenant, key, project)


async def _submit_elsewhere(
    connection: Connection, session_id: str, key: str, order: Order, wishes: Wishes, *, is_new: bool
) -> None:
    if order.command or order.worktree or wishes.direct or (order.origin and (order.directory or not is_new)):
        raise UsageError(
            "A repo begins a new session, and a job on a worker's clone takes no dir, command, worktree or direct."
        )
    item, terms = _input(order.prompt, key, order, wishes, ()), remote.terms_of(wishes)
    await connection.take_control(session_id)
    if order.origin:
        title, lent = one_line(clean(order.title or order.prompt), 80), remote.lend(connection, order.environment)
        await connection.store.write(session_id, remote.start, session_id, title, order.origin, lent, item, terms)
    else:
        await connection.store.write(session_id, control.prompt, session_id, item, terms)


def _input(text: str, key: str, order: Order, wishes: Wishes, mentioned: Sequence[Path]) -> Input:
    item = make_input(text, key, "steer" if order.steer else "follow_up", [*order.files, *mentioned])
    demands = () if wishes.schema is None else (clean(answers.demand(wishes.schema)),)
    piped = (clean(f"Standard input:\n{order.piped}"),) if order.piped.strip() else ()
    return item.model_copy(update={"documents": (*piped, *item.documents, *demands)})


async def _submit_here(
    connection: Connection,
    here: DirectJobs,
    session_id: str,
    key: str,
    order: Order,
    wishes: Wishes,
    current: Scope | None,
) -> None:
    connection.refuse_guests()
    if is_team() and not connection.home.host and not wishes.direct:
        raise UsageError(
            "No worker serves this machine's folders. Give --repo, or start `outlast worker` on this home."
        )
    workspace = _workspace(order.directory, current, order.environment)
    afresh = current is None or not (current.session.active or current.session.parent_id)
    reading = Reading(workspace, order.environment, order.trust)
    loaded = await reading.load(connection) if afresh or order.command else None
    text, files = order.prompt, tuple(prompts.mentioned(order.prompt, workspace))
    if loaded and order.command:
        expanded = await prompts.expand(order.command, order.prompt, loaded, workspace, connection.home)
        text, files = expanded.text, expanded.files
        wishes = replace(wishes, agent=wishes.agent or expanded.agent, model=wishes.model or expanded.model)
    item = _input(text, key, order, wishes, files)
    title = one_line(clean(order.title or (f"/{order.command} {order.prompt}" if order.command else text)), 80)

    async with (
        terms_for(connection, wishes, current, loaded if afresh else None, afresh=afresh) as terms,
        here.starting(session_id) if wishes.direct else nullcontext(),
        _place(connection, session_id, workspace, isolated=order.worktree and not current) as place,
    ):
        unused = await connection.store.write(
            session_id, _submit, session_id, title, place, item, terms, connection.home.host
        )
    if unused:
        secrets.discard(connection.home, unused)


@asynccontextmanager
async def _place(
    connection: Connection, session_id: str, origin: Workspace, *, isolated: bool
) -> AsyncIterator[tuple[Worktree | None, Workspace]]:
    """A start that fails leaves no worktree behind."""
    if not isolated:
        yield None, origin
        return
    home, hooks = connection.home, Hooks(connection.progress)
    planned, workspace = making.plan(home, session_id, origin)
    made, warnings = await hooks.during(lambda: making.create(home, planned, workspace, hooks, uncommitted=False))
    connection.progress(f"Working on the branch {made.branch}, from the last commit, in {workspace.root}")
    for warning in warnings:
        connection.progress(warning)
    try:
        yield made, workspace
    except Exception:
        if not await connection.store.read(lambda tx: tx.sessions.find(session_id)):
            await asyncio.to_thread(remove, home, Checkout.of(made, workspace))
        raise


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
    host: str,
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
    elif before.is_blank and before.title == UNTITLED:
        tx.sessions.change(session_id, title=title)
    tx.sessions.change(session_id, host=host)
    taken = control.prompt(tx, session_id, item, terms)
    if not terms.configuration:
        return None
    if not taken:
        return terms.configuration.secrets_id
    idle = before and not any(member.active for member in tx.sessions.subtree(session_id)[1:]) and not before.active
    return before.job.secrets_id if before and before.job and idle else None
