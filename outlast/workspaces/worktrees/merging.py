"""A worktree's ways back: onto a branch, or into its origin's files. Whatever raises has changed nothing there."""

import re
import shlex
import tempfile
from dataclasses import dataclass
from pathlib import Path

from outlast.base import faults
from outlast.base.errors import OutlastError, UsageError
from outlast.base.text import clean
from outlast.contracts.workspace import Worktree
from outlast.workspaces.git import Git
from outlast.workspaces.worktrees import commits, files, hooks, submodules
from outlast.workspaces.worktrees.checkout import Checkout, git_at, listed
from outlast.workspaces.worktrees.installed import Installed, holds_packages
from outlast.workspaces.worktrees.surveying import Copies, repository_of, survey
from outlast.workspaces.worktrees.wrapping_up import commit_work

_DETACHED = "HEAD"
_GATES = ("pre-merge-commit", "prepare-commit-msg", "commit-msg")
_BRANCHES = ("refs/heads", "refs/remotes")
_MOVE_TO_A_COMMIT_THAT_EXISTS = re.compile(
    r"^(checkout|reset|branch):|^[^:]* \(start\):|^(merge|pull)[^:]*: Fast-forward$"
)


class Conflict(OutlastError):
    def __init__(self, names: list[str]) -> None:
        super().__init__(f"These files conflict: {listed(names)}.")
        self.names = names


class WhichBranch(UsageError):
    """The checkout is no longer where the job began."""

    def __init__(self, situation: str, choices: list[str]) -> None:
        super().__init__(
            f"{situation} Nothing was merged. Say where it goes: --into {' or --into '.join(choices) or 'BRANCH'}"
        )
        self.situation, self.choices = situation, choices


@dataclass(frozen=True)
class Landing:
    work: str
    """The commit with all of the job's files."""
    into: str
    """The branch, if it went onto one."""
    folder: Path | None
    """The checkout that has the work now, if one does."""
    is_new: bool
    onto: str = ""
    """The commit that was there before."""


def into_files(checkout: Checkout, worktree: Worktree, message: str) -> Landing:
    """Change the origin's files, and neither its index nor its branch."""
    origin = origin_of(checkout, worktree)
    with checkout.turn():
        work, ours = work_in(checkout, origin, message), commits.files_tree(origin)
        refuse_rewound(origin, checkout, worktree.base, work)
        both, conflicts = commits.merged(origin, ours, work, base=worktree.base)
        if conflicts:
            raise Conflict(conflicts)
        files.switch_files(origin, ours, both)
    return Landing(work, "", origin.directory, both != ours, onto=commits.resolve(origin, "HEAD"))


def into_branch(
    checkout: Checkout,
    worktree: Worktree,
    message: str,
    running: hooks.Hooks,
    into: str | None,
    *,
    verify: bool,
    is_undone: bool = False,
) -> Landing:
    """The merge commit is made and judged apart, so that the checkout only ever sees a fast-forward.

    A job that is wholly undone brings nothing: not even its base, which the branch may have dropped since.
    """
    origin = origin_of(checkout, worktree)
    _refuse_busy(origin)
    branch = destination(origin, worktree, into)
    ref = branch if branch == _DETACHED else f"refs/heads/{branch}"
    folder, old = _checked_out(origin, branch), commits.resolve(origin, ref)
    if is_undone:
        return Landing(worktree.base, branch, folder, is_new=False)
    with checkout.turn():
        work = work_in(checkout, origin, message)
    if (
        folder
        and checkout.folder.exists()
        and (names := list(submodules.conflicts(checkout.folder, folder, worktree.base)))
    ):
        raise OutlastError(
            f"These files in a submodule conflict with yours: {listed(names)}. The job's versions are in "
            f"{checkout.folder}. Settle them there, or stash yours, and merge again."
        )
    if commits.contains(origin, old, work):
        return Landing(work, branch, folder, is_new=False)
    if verify and (unsettled := commits.marked(origin, old, work)):  # It was sent back, and has left the markers.
        raise Conflict(unsettled)
    new = work
    if not commits.contains(origin, work, old):
        new = _merge_commit(origin, old, work, f"Merge {checkout.branch}\n", running if verify else None)
    if verify:
        running.ask_to_move(origin, ref, new, old)
    faults.reach("merge.prepared")
    with checkout.turn():
        if (_checked_out(origin, branch), commits.resolve(origin, ref)) != (folder, old):
            raise OutlastError(f"{branch} was changed or checked out meanwhile. Merge again.")
        if folder:
            _refuse_busy(git_at(folder))
            files.fast_forward(git_at(folder).having(GIT_REFLOG_ACTION=f"merge {checkout.branch}"), old, new)
        else:
            origin.run("update-ref", "-m", f"merge {checkout.branch}", ref, new, old)
    return Landing(work, branch, folder, is_new=True, onto=old)


def refuse_rewound(origin: Git, checkout: Checkout, base: str, work: str) -> None:
    """A job's changes count from its base. If it has left that, a change that it lacks may be none that it undid."""
    if commits.contains(origin, work, base):
        return
    for commit, why in commits.reflog(origin, checkout.ref):
        if commits.contains(origin, commit, base):
            return  # Since then it has only committed and amended, which leaves the files as they were.
        if not why.startswith(("commit", commits.WRAPPED_UP)):
            break
    fork = origin.line("merge-base", base, work, accept=(0, 1)) or origin.line("mktree")
    given, changed = commits.differences(origin, fork, base), commits.differences(origin, base, work)
    if names := sorted(given.keys() & changed.keys()):
        raise OutlastError(
            f"It has left the commit that it began with, so its work could take back changes to: {listed(names)}. "
            f"`git diff {base[:12]} {checkout.branch}` shows all that it would change. Apply by hand what you want."
        )


def deliver_rest(checkout: Checkout, worktree: Worktree, landing: Landing) -> list[str]:
    """Copy what no commit carries to where the work went, over nothing. Returns sentences that name it."""
    if not checkout.folder.exists():
        return [f"The folder {checkout.folder} was gone, so only what had been committed there is merged."]
    notes = left_aside(checkout, landing.work)
    if brought := _brought_along(checkout.git, worktree, landing):
        notes.insert(0, f"The job built on {listed(brought)}, so the commits there came too.")
    if landing.folder is None or landing.folder != checkout.origin:
        return notes
    with checkout.turn():
        notes += submodules.bring_back(checkout.folder, landing.folder, checkout.branch, worktree.base)
    installed, copied = Installed(checkout.folder), []
    for name in survey(checkout, Copies(landing.work)).loose:
        try:
            if not installed.is_package(name) and files.copy_new(checkout.folder / name, landing.folder, name):
                copied.append(name)
        except OSError as error:
            notes.append(clean(f"{name} could not be copied: {error.strerror or error}."))
    return notes + [f"Copied as they are, since git does not track them: {listed(copied)}."] * bool(copied)


def left_aside(checkout: Checkout, work: str) -> list[str]:
    """The job's commits on other branches, and its stashes. Nobody would look for them."""
    if not checkout.folder.exists():
        return []
    git, places = checkout.git, []
    made = _made_in(git)
    apart = git.line("for-each-ref", f"--no-merged={work}", "--format=%(objectname) %(refname)", "refs/heads")
    rows = (row.partition(" refs/heads/") for row in apart.splitlines())
    if branches := [name for tip, _, name in rows if tip in made and not name.startswith("outlast-kept/")]:
        places.append(f"the job's commits on {listed(branches)}")
    stashes = commits.reflog(git, "refs/stash")
    if own := [commit[:12] for commit, why in stashes if f"n {checkout.branch}:" in why]:
        places.append(f"what the job stashed (`git stash apply` takes {listed(own)})")
    return [f"NOT merged: {place}." for place in places]


def _made_in(git: Git) -> set[str]:
    """The commits that this checkout made, and did not just go to."""
    first_reached = dict(commits.reflog(git, "HEAD"))
    return {commit for commit, why in first_reached.items() if why and not _MOVE_TO_A_COMMIT_THAT_EXISTS.search(why)}


def _brought_along(git: Git, worktree: Worktree, landing: Landing) -> list[str]:
    """Other people's branches whose commits are in the job's work, and were not where it went."""
    own = _made_in(git)
    known = [f"--no-merged={commit}" for commit in (worktree.base, landing.onto) if commit]
    rows = git.line(
        "for-each-ref", f"--merged={landing.work}", *known, "--format=%(objectname) %(refname:lstrip=2)", *_BRANCHES
    )
    tips = (row.split(" ", 1) for row in rows.splitlines())
    names = [name for tip, name in tips if tip not in own and name != landing.into]
    return [name for name in names if not name.startswith(("outlast/", "outlast-kept/"))]


def origin_of(checkout: Checkout, worktree: Worktree) -> Git:
    root = worktree.origin.root
    if not (root / ".git").exists():
        if checkout.folder.exists() and checkout.git.line("rev-parse", "--git-dir", accept=(0, 128)):
            again = shlex.join(["git", "worktree", "add", "--force", "--detach", str(root)])
            raise OutlastError(
                f"The job began in {root}, a worktree that is gone. Make it again, and then merge with --into: {again}"
            )
        raise OutlastError(
            f"The repository is gone from {root}. Put it back. The job's files are in {checkout.folder}."
        )
    own, theirs = repository_of(checkout), repository_of(Checkout(checkout.folder / "none", "", root))
    if checkout.folder.exists() and not (
        own == theirs and checkout.git.line("rev-parse", "--git-dir", accept=(0, 128))
    ):
        raise OutlastError(f"{checkout.folder} has the job's files, but is no longer a worktree of {root}.")
    return git_at(root)


def work_in(checkout: Checkout, origin: Git, message: str) -> str:
    if checkout.folder.exists():
        return commit_work(checkout.git, checkout, message)
    if tip := commits.resolve(origin, checkout.ref):
        return tip
    raise OutlastError(
        f"The folder {checkout.folder} and the branch {checkout.branch} are both gone. `outlast diff` shows what is on "
        "record. If the store is an older copy, the work may have been merged since: see `git log`."
    )


def _refuse_busy(git: Git) -> None:
    if doing := commits.operation(git):
        raise OutlastError(f"A {doing} is under way in {git.directory}. Finish or abort it first.")


def destination(origin: Git, worktree: Worktree, into: str | None) -> str:
    current, began_on = commits.current_branch(origin), worktree.began_on
    branches = origin.line("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads").splitlines()
    if into is None:
        if began_on:
            is_unmoved = began_on == current
        else:  # It began on a detached head, or under a release that did not note where.
            is_unmoved = (began_on is None or not current) and commits.contains(origin, "HEAD", worktree.base)
        if not is_unmoved:
            was = f"on {began_on}" if began_on else f"at {worktree.base[:8]}"
            gone = ", which is gone" if began_on and began_on not in branches else ""
            now = f"{current} is checked out" if current else "the head is detached"
            choices = [name for name in (began_on, current) if name and name in branches and name != worktree.branch]
            raise WhichBranch(f"The job began {was}{gone}, and now {now}.", choices + [_DETACHED] * (not current))
    branch = (current or _DETACHED) if into in (None, _DETACHED) else str(into)
    if branch == worktree.branch:
        raise UsageError(f"{branch} is the job's own branch. Give another with --into.")
    if branch not in (*branches, _DETACHED):
        raise UsageError(f"There is no branch {branch} in {origin.directory}.")
    return branch


def _checked_out(origin: Git, branch: str) -> Path | None:
    if branch == (commits.current_branch(origin) or _DETACHED):
        return origin.directory
    return next((path for path in commits.checkouts_of(origin, branch) if path.exists()), None)


def _merge_commit(origin: Git, old: str, work: str, message: str, running: hooks.Hooks | None) -> str:
    tree, conflicts = commits.merged(origin, old, work)
    if conflicts:
        raise Conflict(conflicts)
    folder = hooks.folder_of(origin.directory)
    if running and any(hooks.exists(folder, name) for name in _GATES):
        with tempfile.TemporaryDirectory(prefix="outlast-merge-", ignore_cleanup_errors=True) as scratch:
            copy = _rehearsal(origin, Path(scratch), old, work, tree)
            (text := Path(scratch, "git", "MERGE_MSG")).write_text(message)
            for name, arguments in zip(_GATES, ([], [str(text), "merge"], [str(text)]), strict=True):
                running.run(folder, name, copy, *arguments)
            message = text.read_text(errors="replace")
    signs = origin.line("config", "--type=bool", "commit.gpgSign", accept=(0, 1)) == "true"
    return commits.commit_tree(origin, tree, [old, work], message, *["--gpg-sign"] * signs)


def _rehearsal(origin: Git, scratch: Path, old: str, work: str, tree: str) -> Path:
    """A checkout in the middle of the merge. The repository does not know of it, so a kill leaves nothing there."""
    own, copy = scratch / "git", scratch / "files"
    own.mkdir()
    copy.mkdir()
    (own / "commondir").write_bytes(origin.run("rev-parse", "--path-format=absolute", "--git-common-dir"))
    (own / "HEAD").write_text(f"{old}\n")
    (own / "MERGE_HEAD").write_text(f"{work}\n")
    (copy / ".git").write_text(f"gitdir: {own}\n")
    git_at(copy).having(GIT_WORK_TREE=copy).run("read-tree", "--reset", "-u", tree)
    for packages in filter(holds_packages, origin.directory.iterdir()):  # A hook's tools are often among them.
        if not (copy / packages.name).exists():
            (copy / packages.name).symlink_to(packages)
    return copy
