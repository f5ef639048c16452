"""The git work of a playbook's queue: jobs' work on top of a tip, a place to check that, and the move of the tip."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock
from pydantic import Field

from outlast.base.errors import OutlastError
from outlast.base.home import Home
from outlast.base.text import clean
from outlast.contracts.record import Record
from outlast.contracts.workspace import Workspace, Worktree
from outlast.workspaces.git import Git
from outlast.workspaces.worktrees import commits, files, merging, submodules
from outlast.workspaces.worktrees.checkout import Checkout, branch_of, git_at, listed
from outlast.workspaces.worktrees.removing import remove
from outlast.workspaces.worktrees.surveying import Copies
from outlast.workspaces.worktrees.wrapping_up import commit_work

STAGE = "-checks"


@dataclass(frozen=True)
class Target:
    """Where work lands."""

    folder: Path
    own: Checkout | None
    """If it is a worktree of the playbook's, each job becomes a commit there. Otherwise only the files change."""
    worktrees: Path

    def turn(self) -> FileLock:
        """No new worktree begins from files that are half changed."""
        return Checkout(self.worktrees / "any", "").turn()

    @property
    def git(self) -> Git:
        return git_at(self.folder)


@dataclass(frozen=True)
class Offer:
    id: str
    title: str
    checkout: Checkout
    worktree: Worktree
    may_wait: bool


class Candidate(Record):
    """By job."""

    tip: str
    head: str
    """The tip, with a commit for each job that fits."""
    works: dict[str, str] = Field(default_factory=dict)
    bases: dict[str, str] = Field(default_factory=dict)
    fitting: list[str] = Field(default_factory=list)
    conflicts: dict[str, list[str]] = Field(default_factory=dict)
    marked: dict[str, list[str]] = Field(default_factory=dict)
    """The files that still have the markers of an earlier conflict."""
    behind: dict[str, str] = Field(default_factory=dict)
    faults: dict[str, str] = Field(default_factory=dict)


def work_of(checkout: Checkout, worktree: Worktree, title: str) -> str:
    with checkout.turn():
        return merging.work_in(checkout, merging.origin_of(checkout, worktree), title)


def propose(target: Target, offers: Sequence[Offer], held: Mapping[str, str]) -> Candidate:
    """`held`: files whose conflicts a job is settling. If others changed those meanwhile, it would never be done."""
    git = target.git
    with target.turn():
        tip = head = _tip(target)
    found = Candidate(tip=tip, head=head)
    for offer in offers:
        try:
            work = found.works[offer.id] = work_of(offer.checkout, offer.worktree, offer.title)
            base = found.bases[offer.id] = offer.worktree.base
            merging.refuse_rewound(git, offer.checkout, base, work)
        except OutlastError as error:
            found.faults[offer.id] = clean(str(error))
            continue
        holders = [held[name] for name in commits.differences(git, base, work) if name in held] if held else []
        if holders and offer.may_wait:
            found.behind[offer.id] = holders[0]
            continue
        tree, conflicts = commits.merged(git, head, work, base=base)
        marked = commits.marked(git, head, tree)
        if conflicts or marked:
            found.conflicts[offer.id] = list(map(clean, conflicts or marked))
            found.marked[offer.id] = [clean(name) for name in marked if name not in conflicts]
            continue
        found.fitting.append(offer.id)
        if tree != commits.tree_of(git, head):
            head = commits.commit_tree(git, tree, [head], f"{offer.title}\n")
    return found.model_copy(update={"head": head})


def has_changed(target: Target, candidate: Candidate) -> bool:
    return commits.files_tree(target.git, _made_by_set_up(target)) != commits.tree_of(target.git, candidate.tip)


def move(target: Target, candidate: Candidate) -> bool:
    """False if something has come between. If it has been done before, nothing changes."""
    git = target.git
    with target.turn():
        if target.own is None:
            now = commits.files_tree(git)
            both, conflicts = commits.merged(git, now, candidate.head, base=candidate.tip)
            if not conflicts:
                files.switch_files(git, now, both)
            return not conflicts
        if commits.contains(git, target.own.ref, candidate.head):
            return True
        if is_unmoved := commits.resolve(git, "HEAD") == candidate.tip:
            files.fast_forward(git, candidate.tip, candidate.head)
        return is_unmoved


def catch_up(checkout: Checkout, work: str, tip: str, base: str) -> list[str]:
    """Merge the tip into a job's branch and files. Returns the files that conflict, which get markers."""
    assert checkout.origin is not None
    origin = git_at(checkout.origin)
    tree, conflicts = commits.merged(origin, tip, work, base=base)
    with checkout.turn():
        if not commits.contains(origin, checkout.ref, tip):
            both = commits.commit_tree(origin, tree, [work, tip], "Take in what has landed\n")
            if checkout.folder.exists():
                files.fast_forward(checkout.git.having(GIT_REFLOG_ACTION=commits.WRAPPED_UP), work, both)
            else:
                commits.move_branch(origin, checkout, both, work)
    return list(map(clean, conflicts))


def deliver_rest(checkout: Checkout, worktree: Worktree, work: str, target: Path) -> list[str]:
    """What the commit did not carry. Returns sentences that name it."""
    if not checkout.folder.exists():
        return []
    if (target / ".gitmodules").exists() and (names := [*submodules.conflicts(checkout.folder, target, worktree.base)]):
        raise OutlastError(
            f"Its edits in a submodule conflict with what is there, in: {listed(names)}. "
            f"Settle them in {checkout.folder}. The rest of its work has landed."
        )
    return merging.deliver_rest(checkout, worktree, merging.Landing(work, "", target, is_new=True))


def clear_away(home: Home, checkout: Checkout, work: str) -> list[str]:
    """A landed job's folder and branch. Commits that the job made itself stay, under a ref that is no branch."""
    assert checkout.origin is not None
    origin, copies = git_at(checkout.origin), Copies(work)
    notes = remove(home, checkout, copies)
    if checkout.folder.exists() or commits.resolve(origin, checkout.ref) != work:
        return notes
    ref = f"refs/{checkout.branch.replace('/', '/landed/', 1)}"
    origin.run("update-ref", ref, work)
    if not commits.checkouts_of(origin, checkout.branch):
        origin.run("update-ref", "-d", checkout.ref, work)
    return [*(note for note in notes if not note.startswith("The branch")), f"The job's own commits are at {ref}."]


def stage(home: Home, playbook_id: str, origin: Workspace) -> tuple[Worktree, Workspace]:
    """The one worktree in which a playbook's checks run. All that is in it is a copy, or was made by a check."""
    folder = home.worktrees / f"{playbook_id}{STAGE}"
    is_new = not _ready_mark(folder).exists()
    return Worktree(branch=branch_of(playbook_id) + STAGE, origin=origin, setup_due=is_new), origin.copied_to(folder)


def put_on_stage(workspace: Workspace, commit: str) -> None:
    git = git_at(workspace.root)
    (commits.git_folder(git) / "index.lock").unlink(missing_ok=True)  # Only a killed attempt can have left one.
    git.run("checkout", "--quiet", "--force", "--detach", commit)
    _ready_mark(workspace.root).touch()


def remove_stage(home: Home, playbook_id: str) -> None:
    folder = home.worktrees / f"{playbook_id}{STAGE}"
    _ready_mark(folder).unlink(missing_ok=True)
    if folder.exists():
        remove(home, Checkout.stray(folder), force=True)


def _ready_mark(folder: Path) -> Path:
    return folder.with_suffix(".ready")


def _made_by_set_up(target: Target) -> set[str]:
    return target.own.untouched() if target.own else set()


def _tip(target: Target) -> str:
    git = target.git
    if target.own:
        return commit_work(git, target.own, "The playbook's own changes")
    return commits.borrow(git, commits.files_tree(git), commits.resolve(git, "HEAD"))
