"""The one way in which a worktree, a clone or a job's branch is removed."""

import os
import shutil
import stat
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path

from outlast.base.home import Home
from outlast.base.text import clean
from outlast.workspaces.git import Git, GitError
from outlast.workspaces.worktrees import commits, excluding
from outlast.workspaces.worktrees.checkout import Checkout, is_folder, listed
from outlast.workspaces.worktrees.files import copy_new
from outlast.workspaces.worktrees.surveying import Copies, Survey, repository_of, survey

NO_COPIES = Copies()
_DOOMED = ".gone"


def remove(
    home: Home, checkout: Checkout, copies: Copies = NO_COPIES, *, force: bool = False, keeps_branch: bool = False
) -> list[str]:
    """What exists only there is kept, or with `force` goes too. Returns sentences that name it."""
    found = survey(checkout, copies)
    if force:
        notes = [f"Deleted with {checkout.folder}: {'; '.join(names)}."] if (names := found.names(checkout)) else []
    else:
        notes, may_go = _secure(home, checkout, copies, found)
        if not may_go:
            return notes
    shared = repository_of(checkout) if checkout.origin else None
    doomed = checkout.folder.with_suffix(_DOOMED)
    _erase(doomed)
    with checkout.turn():
        checkout.mark.unlink(missing_ok=True)
        # At once, so that half of a folder is never taken for someone's work.
        with suppress(FileNotFoundError):
            checkout.folder.rename(doomed)
        if found.git_folder:
            _erase(found.git_folder)
        if shared and found.tip and not keeps_branch and (force or not found.is_ahead):
            notes += _remove_branch(shared, checkout, found.tip)
    _erase(doomed)
    for file in (*excluding.files_of(checkout.folder), checkout.start_file):
        file.unlink(missing_ok=True)
    return notes


def foretell(home: Home, checkout: Checkout, copies: Copies) -> list[str]:
    """Keep what `remove` would, and say so, but remove nothing."""
    return _secure(home, checkout, copies, survey(checkout, copies))[0]


def kept_of_jobs(home: Home, shared: Git, checkouts: Collection[Checkout]) -> list[str]:
    """Sentences that name what earlier removals of these have kept."""
    kept, folders = home.path / "kept", {checkout.folder.name for checkout in checkouts}
    notes = []
    if places := [path.name for path in kept.glob("ses_*") if path.stem in folders]:
        notes.append(f"Files of its jobs that have no other copy are kept in {kept}, under: {listed(places)}.")
    with suppress(GitError):  # The repository is gone.
        if branches := commits.kept_branches(shared, checkouts):
            notes.append(f"Commits or staged work that its jobs left behind are kept on: {listed(branches)}.")
    return notes


def finish_removals(parent: Path) -> None:
    """Those that were cut off after the proof."""
    for folder in parent.glob(f"ses_*{_DOOMED}"):
        _erase(folder)


def _secure(home: Home, checkout: Checkout, copies: Copies, found: Survey) -> tuple[list[str], bool]:
    """Returns what was kept and where, and whether the folder may now go."""
    shared = repository_of(checkout) if checkout.origin else None
    names = "; ".join(found.names(checkout))
    try:
        if shared and (found.bound or (found.changed and not copies.commit)):
            return [f"The worktree {checkout.folder} is kept, for it has the only copy of: {names}."], False
        if found.bound:
            checkout.folder.rename(place := free_place(home, checkout.folder.name))
            return [f"{checkout.folder.name} is kept as {place}, for it has the only copy of: {names}."], True
        notes = [*_keep_files(home, checkout, found), *(_keep_commits(shared, checkout, found) if shared else ())]
        if unproven := {str(Path(name).parent) for name in found.receipts}:
            notes.append(
                f"Installed packages go, with any edit that came before their last install: {listed(unproven)}."
            )
        return notes, True
    except (GitError, OSError) as error:
        return [clean(f"{checkout.folder} is kept, for its work could not be copied ({error}): {names}.")], False


def free_place(home: Home, name: str) -> Path:
    """For work with no other copy. A name may come again, as when a deleted job's --id is given anew."""
    return next(path for path in _places(home, name) if not path.exists())


def _places(home: Home, name: str) -> Iterator[Path]:
    kept = home.folder("kept")
    return (kept / (f"{name}.{number}" if number > 1 else name) for number in count(1))


def _keep_files(home: Home, checkout: Checkout, found: Survey) -> list[str]:
    changed = [name for name in found.changed if not is_folder(checkout.folder / name)]
    names = [name for name in (*changed, *found.loose) if os.path.lexists(checkout.folder / name)]
    if not names:
        return []
    place = next(
        place
        for place in _places(home, checkout.folder.name)
        if all(copy_new(checkout.folder / name, place, name, _link_or_copy) for name in names)
    )
    return [f"Kept in {place}, since there is no other copy: {listed(names)}."]


def _link_or_copy(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)


def _keep_commits(shared: Git, checkout: Checkout, found: Survey) -> list[str]:
    for commit in found.detached:
        commits.keep(shared, checkout, commit, "detached")
    if found.staged:
        commits.keep_staged(checkout.git, checkout)
    notes = [f"The branch {checkout.branch} is kept, for no other has its commits."] * found.is_ahead
    if kept := commits.kept_branches(shared, [checkout]):
        notes.append(f"Commits or staged work that the job left behind are kept on: {listed(kept)}.")
    return notes


def _remove_branch(shared: Git, checkout: Checkout, tip: str) -> list[str]:
    try:
        if users := commits.checkouts_of(shared, checkout.branch):
            return [f"The branch {checkout.branch} is kept, for it is checked out in {users[0]}."]
        shared.run("update-ref", "-d", checkout.ref, tip)  # This fails if it has moved since the proof.
    except GitError as error:
        return [f"The branch {checkout.branch} is kept: {error}"]
    return []


def _erase(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    # Some package managers leave their folders read-only.
    for parent, names, _ in os.walk(folder):
        for path in filter(is_folder, (Path(parent, name) for name in (".", *names))):
            with suppress(OSError):
                path.chmod(stat.S_IRWXU)
    shutil.rmtree(folder, ignore_errors=True)
