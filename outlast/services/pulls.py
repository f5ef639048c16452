"""Orders that end in a pull request. The forge is asked before anything begins, so a wrong token costs nothing."""

import asyncio
import math
from collections.abc import Mapping
from dataclasses import replace
from itertools import count
from subprocess import TimeoutExpired

from outlast.base.errors import UsageError
from outlast.base.text import clean, one_line
from outlast.config import Loaded
from outlast.contracts.forge import ForgeKey, PullTerms
from outlast.contracts.workspace import Workspace
from outlast.forges import locating, words
from outlast.forges.protocol import Forge, ForgeDown
from outlast.jobs.orders import Order
from outlast.services.caller import Caller
from outlast.store.session import Session
from outlast.workspaces.git import Git, GitError, git_in
from outlast.workspaces.worktrees import commits, making, pushing
from outlast.workspaces.worktrees.checkout import Checkout, branch_of_issue

_MOST_OWNERS = 100
_POLL_SECONDS = (0.1, 86400)


async def prepared(
    caller: Caller, session_id: str, order: Order, loaded: Loaded, workspace: Workspace, kept_base: str
) -> tuple[Order, Loaded]:
    """With the forge's token among the secrets, and the base fetched. `kept_base`: that of a session that goes on."""
    terms = _well_formed(order.pull or PullTerms())
    try:
        loaded, forge, default = await _signed_in(loaded, workspace)
        if kept_base:
            return order, loaded
        assert loaded.secrets.forge is not None
        key = loaded.secrets.forge
        git = pushing.signed_in(workspace.project, loaded.secrets.environment, key)
        if terms.label is not None:
            await forge.labelled(terms.label)
        if terms.issue is not None:
            order, terms = await _for_issue(order, terms, forge, locating.issue_in(terms.issue, key.repository))
            await _refuse_taken(caller, session_id, workspace, git, terms.branch)
        base = await asyncio.to_thread(_fetch_base, caller, git, terms, default)
    except ForgeDown as down:
        raise ForgeDown(f"{down} Nothing was started.") from None
    except (GitError, TimeoutExpired) as error:
        raise UsageError(f"git cannot fetch from origin, or push to it. {error}") from None
    pushes = terms.label is None and (
        order.pull is not None or bool(order.script and "forge.push" in order.script.source)
    )
    return replace(order, pull=terms.model_copy(update={"base": base}), worktree=order.worktree or pushes), loaded


async def renewed(loaded: Loaded, workspace: Workspace) -> Loaded:
    return (await _signed_in(loaded, workspace))[0]


def _well_formed(terms: PullTerms) -> PullTerms:
    if terms.poll is not None and not (
        math.isfinite(terms.poll) and _POLL_SECONDS[0] <= terms.poll <= _POLL_SECONDS[1]
    ):
        raise UsageError("The time between two looks at the forge must be from 0.1 s to a day.")
    if terms.rounds is not None and terms.rounds < 1:
        raise UsageError("A pull request needs at least one round of changes.")
    if not 1 <= terms.at_once <= _MOST_OWNERS:
        raise UsageError(f"From 1 to {_MOST_OWNERS} issues can have an owner at once.")
    if any(text is not None and (not text.strip() or text != clean(text)) for text in (terms.label, terms.base)):
        raise UsageError("The name of a label or a branch cannot be empty, and must be valid text.")
    return terms


async def _signed_in(loaded: Loaded, workspace: Workspace) -> tuple[Loaded, Forge, str]:
    """The last is the default branch."""
    environment = loaded.secrets.environment
    repository = await locating.locate(await asyncio.to_thread(_origin_of, workspace, environment), environment)
    token = await locating.find_token(repository, environment)
    access = await (forge := locating.connect(repository, token)).access()
    key = ForgeKey(repository=repository, token=token, login=access.login, variables=locating.TOKEN_VARIABLES)
    return replace(loaded, secrets=loaded.secrets.model_copy(update={"forge": key})), forge, access.default_branch


def _origin_of(workspace: Workspace, environment: Mapping[str, str]) -> str:
    try:
        return git_in(workspace.project, environment).line("remote", "get-url", "origin")
    except GitError:
        raise UsageError(
            f"A pull request needs a clone with the remote `origin`, and {workspace.project} is not one."
        ) from None


async def _for_issue(order: Order, terms: PullTerms, forge: Forge, number: int) -> tuple[Order, PullTerms]:
    issue = await forge.issue(number)
    if issue.is_pull or not issue.is_open:
        raise UsageError(f"{issue.url} is {'a pull request, not an issue' if issue.is_pull else 'closed'}.")
    for turn in count(1):
        if not (pull := await forge.find_pull(branch := branch_of_issue(number, turn))):
            break
        if pull.state == "open":
            raise UsageError(f"Issue {number} has a pull request already: {pull.url}. To begin anew, close that.")
    title = order.title or one_line(f"Issue {number}: {words.printing(issue.title)}", 80)
    return replace(order, title=title), terms.model_copy(update={"issue": str(number), "branch": branch})


async def _refuse_taken(caller: Caller, session_id: str, workspace: Workspace, git: Git, branch: str) -> None:
    if not await asyncio.to_thread(commits.resolve, git, f"refs/heads/{branch}"):
        return
    for job in await caller.store.read(lambda tx: tx.sessions.all()):
        if job.worktree and (job.worktree.branch, job.workspace.project) == (branch, git.directory):
            raise UsageError(f"An earlier job has the branch {branch}. {_ways_on(job)}")
    if Checkout.of(*making.plan(caller.home, session_id, workspace)).start().branch == branch:
        return  # A start with the same id was cut off, and this one takes over its worktree.
    raise UsageError(
        f"The branch {branch} exists, and no job has it. Unless one is starting just now, a start was cut off. "
        f"To begin anew: git branch -m {branch} {branch}-old"
    )


def _ways_on(job: Session) -> str:
    if job.active:
        return f"It is {job.standing.state}. To see it: outlast attach {job.root_id}"
    if job.root_id != job.id:
        return f"It can be deleted only with {job.root_id}, which started it. Or begin anew in another clone."
    return f"To go on with it: outlast resume {job.id} --attach\nTo begin anew: outlast delete {job.id}"


def _fetch_base(caller: Caller, git: Git, terms: PullTerms, default: str) -> str:
    """A prompt is about the branch that the person is on. An issue is about the default one."""
    own = commits.current_branch(git) if terms.issue is None and terms.label is None else None
    wanted = [terms.base] if terms.base else filter(None, [own, default])
    base, tip = next(((name, tip) for name in wanted if (tip := pushing.remote_tip(git, name))), ("", ""))
    if not tip:
        raise UsageError(f"origin has no branch {terms.base or default} to open a pull request against.")
    git.run("push", "--quiet", "--dry-run", "--no-verify", "origin", f"{tip}:refs/heads/outlast/may-i-push")
    if own is not None and commits.resolve(git, "HEAD") and not commits.contains(git, tip, "HEAD"):
        caller.progress(f"You have commits that origin's {base} lacks. The job does not get them.")
    return base
