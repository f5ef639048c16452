"""From an order to a job in the store."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from dataclasses import replace
from pathlib import Path

from outlast.base.errors import UsageError
from outlast.base.home import is_team
from outlast.base.ids import derived_id, new_session_id, now_ms
from outlast.base.terminal import plain
from outlast.base.text import clean, one_line
from outlast.config import Loaded
from outlast.contracts.forge import PullTerms
from outlast.contracts.workspace import Workspace, Worktree
from outlast.jobs import answers, control, secrets
from outlast.jobs.orders import NewConfiguration, Order
from outlast.jobs.scope import Scope
from outlast.services import checking, loading, playing, pulls, remote, restoring
from outlast.services.caller import Caller, Expanded
from outlast.services.inputs import checked_key, make_input
from outlast.services.live import UNTITLED
from outlast.services.loading import Shell
from outlast.services.mentions import mentioned
from outlast.store import Transaction
from outlast.store.inbox import Input
from outlast.store.session import Session
from outlast.workspaces.worktrees import making
from outlast.workspaces.worktrees.checkout import Checkout
from outlast.workspaces.worktrees.hooks import Hooks
from outlast.workspaces.worktrees.removing import remove


async def submit(caller: Caller, order: Order, shell: Shell) -> str:
    """The one way in which a job starts. Returns its session's id, once it is stored."""
    caller.refuse_agents()
    store, key = caller.store, checked_key(order.id)
    current = await store.read(Scope.of, order.session) if order.session else None
    session_id = order.session or (await _named_session(caller, key, order, shell) if order.id else new_session_id())
    if await store.read(lambda tx: tx.inbox.has_seen(session_id, key)):
        caller.progress(f"A job with the id {order.id!r} exists already, so this prompt was not added.")
        return session_id
    if order.worktree and current and not current.session.worktree:
        raise UsageError("Only a new session can be given a worktree.")

    if order.origin or (current and caller.is_elsewhere(current.root)):
        await _submit_elsewhere(caller, session_id, key, order, shell)
    else:
        await _submit_here(caller, session_id, key, order, shell, current)
    return session_id


async def _named_session(caller: Caller, key: str, order: Order, shell: Shell) -> str:
    """An id names one job in each project. Release 0.1.0 left the project out of the session's id."""
    store = caller.store
    if order.origin:
        project = order.origin.url
    else:
        project = f"{caller.home.host}:{shell.workspace_at(order.directory or '.').root}"
    first = await store.read(lambda tx: tx.sessions.find(derived_id("ses", store.tenant, key)))
    if first and (first.origin.url if first.origin else f"{first.host}:{first.workspace.project}") == project:
        return first.id
    return derived_id("ses", store.tenant, key, project)


async def _submit_elsewhere(caller: Caller, session_id: str, key: str, order: Order, shell: Shell) -> None:
    if order.script or order.attempts or order.review or order.pull:
        raise UsageError(
            "Playbooks, attempts, reviews and pull requests run in a worker's own folders: not on a repo, or from afar."
        )
    if order.command or order.worktree or order.direct or (order.origin and (order.directory or order.session)):
        raise UsageError(
            "A repo begins a new session, and a job on a worker's clone takes no dir, command, worktree or direct."
        )
    item, order = _input(order, key), checking.for_elsewhere(order)
    await caller.take_control(session_id)
    if order.origin:
        title, lent = _title(order.title or order.prompt), remote.lend(caller, shell.environment)
        await caller.store.write(session_id, remote.start, session_id, title, lent, item, order)
    else:
        await caller.store.write(session_id, control.prompt, session_id, item, order)


def _input(order: Order, key: str) -> Input:
    is_from_forge = order.pull and (order.pull.issue or order.pull.label) and not order.prompt.strip()
    item = make_input(
        (is_from_forge and order.title) or order.prompt, key, "steer" if order.steer else "follow_up", order.files
    )
    demands = () if order.answer_schema is None else (clean(answers.demand(order.answer_schema)),)
    piped = (clean(f"Standard input:\n{order.piped}"),) if order.piped.strip() else ()
    return item.model_copy(update={"documents": (*piped, *item.documents, *demands)})


async def _submit_here(
    caller: Caller, session_id: str, key: str, order: Order, shell: Shell, current: Scope | None
) -> None:
    caller.refuse_guests()
    if is_team() and not caller.home.host and not order.direct:
        raise UsageError(
            "No worker serves this machine's folders. Give --repo, or start `outlast worker` on this home."
        )
    if current:
        await restoring.refuse_half_restored(caller, session_id)
    workspace = _workspace(order.directory, current, shell)
    afresh = current is None or not (current.session.active or current.session.parent_id)
    loaded = await shell.configuration(caller, workspace) if afresh or order.command else None
    order = await playing.prepared(caller, order, current, loaded, workspace)
    order = await _spelled_out(caller, order, loaded, workspace, current.session.workspace if current else workspace)
    await asyncio.to_thread(checking.in_place, order, workspace, shell.environment, caller.progress)
    wants_pull, kept_base = order.pull is not None, current.root.terms.base_branch if current else ""
    if wants_pull:
        playing.refuse_beside_pull(order, current)
    if loaded and (wants_pull or kept_base or (order.script and order.script.uses_forge)):
        order, loaded = await pulls.prepared(caller, session_id, order, loaded, workspace, kept_base)
    item, order = playing.wrapped(order, _input(order, key), current)
    item, order = playing.owned(order, item) if wants_pull else (item, order)
    async with (
        checking.checked(caller, order, current, loaded if afresh else None, afresh=afresh) as (order, new),
        caller.running_directly(session_id) if order.direct else nullcontext(),
        _place(caller, session_id, workspace, loaded if order.worktree and not current else None, order.pull) as place,
    ):
        unused = await caller.store.write(session_id, _submit, session_id, place, item, order, new, caller.home.host)
    if current and (was := current.session).merged and was.merged[-1].step == was.notes.step:
        caller.progress(f"Its worktree has been merged, so it now works in {workspace.directory} itself.")
    if unused:
        secrets.discard(caller.home, unused)


async def _spelled_out(
    caller: Caller, order: Order, loaded: Loaded | None, workspace: Workspace, workplace: Workspace
) -> Order:
    """With its title, its slash command's text, and the files that it mentions, as they are where the job works."""
    said = f"/{order.command} {order.prompt}" if order.command else order.prompt
    expanded = Expanded(order.prompt, files=tuple(mentioned(order.prompt, workplace)))
    if loaded and order.command:
        expanded = await caller.expand(order.command, order.prompt, loaded, workspace)
    return replace(
        order,
        prompt=expanded.text,
        title=_title(order.title or said),
        files=(*order.files, *expanded.files),
        agent=order.agent or expanded.agent,
        model=order.model or loading.parse_model(expanded.model),
    )


@asynccontextmanager
async def _place(
    caller: Caller, session_id: str, origin: Workspace, isolated: Loaded | None, pull: PullTerms | None
) -> AsyncIterator[tuple[Worktree | None, Workspace]]:
    """With a configuration, in a worktree. A start that fails leaves no worktree behind."""
    if not isolated:
        yield None, origin
        return
    home, hooks = caller.home, Hooks(caller.progress)
    how = isolated.settings.worktree
    planned, workspace = making.plan(home, session_id, origin, how)
    if pull and pull.base:
        planned = making.for_pull(planned, pull.base, pull.branch)
    made, warnings = await hooks.during(
        lambda: making.create(home, planned, workspace, hooks, how.copied, uncommitted=False)
    )
    start = f"origin's {pull.base}" if pull else "the last commit"
    caller.progress(f"Working on the branch {made.branch}, from {start}, in {workspace.root}")
    for warning in warnings:
        caller.progress(warning)
    try:
        yield made, workspace
    except Exception:
        if not await caller.store.read(lambda tx: tx.sessions.find(session_id)):
            await asyncio.to_thread(remove, home, Checkout.of(made, workspace))
        raise


def _workspace(directory: Path | str | None, current: Scope | None, shell: Shell) -> Workspace:
    if current is None:
        return shell.workspace_at(directory or ".")
    # The configuration is the person's own checkout's, not that of a worktree in which an agent has been at work.
    own = current.root.worktree.origin if current.root.worktree else current.session.workspace
    if shell.workspace_at(directory or own.directory).directory != own.directory:
        raise UsageError(f"{current.session.id} works in {own.directory}, and cannot move to {directory}.")
    return own


def _submit(
    tx: Transaction,
    session_id: str,
    place: tuple[Worktree | None, Workspace],
    item: Input,
    order: Order,
    new: NewConfiguration | None,
    host: str,
) -> str | None:
    """Returns the id of the secrets that nothing refers to any more, if there are any."""
    assert order.agent and order.model and order.title is not None
    before, (worktree, workspace) = tx.sessions.find(session_id), place
    if before is None:
        session = Session(
            id=session_id,
            root_id=session_id,
            title=order.title,
            agent=order.agent,
            model=order.model,
            workspace=workspace,
            worktree=worktree,
            in_git=(workspace.root / ".git").exists(),
            created=now_ms(),
        )
        control.create(tx, session)
    elif before.is_blank and before.title == UNTITLED:
        tx.sessions.set_identity(session_id, title=order.title)
    tx.sessions.set_identity(session_id, host=host)
    taken = control.prompt(tx, session_id, item, order, new)
    if not new:
        return None
    if not taken:
        return new.secrets_id
    idle = before and not any(member.active for member in tx.sessions.subtree(session_id)[1:]) and not before.active
    return before.configuration.secrets_id if before and before.configuration and idle else None


def _title(text: str) -> str:
    """A prompt may begin with a pasted log, and a title becomes a commit's subject."""
    return one_line(plain(clean(text[:10_000]).replace("\r", "\n")), 80)
