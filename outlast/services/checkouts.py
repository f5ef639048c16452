"""What `delete` and `gc` do about worktrees and clones."""

import asyncio
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from outlast.base.errors import OutlastError, UsageError
from outlast.base.home import Home, write_private
from outlast.jobs import clones
from outlast.services.caller import Caller
from outlast.services.diffing import stored_patch
from outlast.store import Transaction
from outlast.store.session import Session
from outlast.store.team import CarriedFile
from outlast.workspaces.snapshots import Change, FileDiff, disk
from outlast.workspaces.worktrees import landing
from outlast.workspaces.worktrees.checkout import Checkout, git_at, listed
from outlast.workspaces.worktrees.removing import finish_removals, free_place, kept_of_jobs, remove
from outlast.workspaces.worktrees.surveying import Copies, survey


def refuse_in_use(tx: Transaction, tree: Sequence[Session]) -> None:
    for session in tree:
        for checkout, _ in _unmerged(session):
            if user := user_of(tx, checkout.folder):
                raise UsageError(
                    f"The job {user.root_id} is {user.standing.state} in {checkout.folder}. Let it finish, or abort it."
                )


def user_of(tx: Transaction, folder: Path) -> Session | None:
    """A person can start another job in a worktree, as in any folder."""
    under_way = (session for session in tx.sessions.listing(latest=0) if session.active)
    return next((session for session in under_way if session.workspace.root.is_relative_to(folder)), None)


def begun_in(tx: Transaction, home: Home, directory: str) -> list[Session]:
    """The jobs that were started in this folder, and work in a worktree of it."""
    found = []
    for folder in _folders(home.worktrees):
        with suppress(OutlastError):  # A stray folder or a damaged record hides no other job.
            job = tx.sessions.get(folder.name)
            if job.worktree and not job.parent_id and str(job.worktree.origin.directory) == directory:
                found += tx.sessions.subtree(job.id)
    return found


async def refuse_unmerged(tree: Sequence[Session]) -> None:
    for session in tree:
        for checkout, copies in (*_unmerged(session), *_merged(session)):
            if copies.commit and not checkout.folder.exists():
                continue  # A branch that outlived its merge is the person's now.
            if names := (await asyncio.to_thread(survey, checkout, copies)).names(checkout):
                raise UsageError(
                    f"The worktree {checkout.folder} has work that is not merged: {'; '.join(names)}.\n"
                    "Nothing was deleted. --force deletes that too."
                )


async def save_stored_work(caller: Caller, root: Session) -> None:
    """With its clone gone or on another host, the store may have the only copy of a job's work."""
    origin = root.origin
    if not origin or caller.is_guest or (caller.home.clones / f"{root.id}-{origin.generation}").exists():
        return
    patch, carried = await caller.store.read(lambda tx: (stored_patch(tx, origin.result_id), tx.team.carried(root.id)))
    if origin.push and origin.result_step == root.notes.step:
        pushed = {item.file for item in patch}
        patch, carried = [], [file for file in carried if file.path not in pushed]
    files = [file for file in carried if file.version]
    if patch or files:
        place = await asyncio.to_thread(_keep, caller.home, root.id, patch, files)
        names = {*(item.file for item in patch), *(file.path for file in files)}
        caller.progress(f"Kept in {place}, since it was never pushed: {listed(names)}.")


def _keep(home: Home, root_id: str, patch: Sequence[FileDiff], files: Sequence[CarriedFile]) -> Path:
    """A patch lacks ignored files, and all that came after the job was last done."""
    (place := free_place(home, root_id)).mkdir()
    if patch:
        write_private(place / "result.patch", "".join(item.patch for item in patch))
    changes = [Change(path=place / "files" / file.path, before=None, after=file.version) for file in files]
    disk.write_all(changes, {change.path: file.content for change, file in zip(changes, files, strict=True)})
    return place


async def remove_all(caller: Caller, tree: Sequence[Session], *, force: bool) -> None:
    await name_kept_below(caller, tree)
    await remove_given_up(caller, tree)
    for session in reversed(tree):
        for checkout, copies in (*_unmerged(session), *_merged(session)):
            if checkout.folder.exists() or not copies.commit:
                await remove_one(caller, checkout, copies, force=force)
    for folder in _clones_of(caller.home, tree[0].id):
        await remove_one(caller, Checkout.clone(folder), Copies(), force=force)
    _drop_locks(caller.home, {session.id for session in tree})


async def name_kept_below(caller: Caller, tree: Sequence[Session]) -> None:
    """When the work of a subagent or a playbook's job went back, only its parent was told what was kept."""
    root, *below = tree
    if merged := [checkout for session in below for checkout, _ in _merged(session)]:
        for note in await asyncio.to_thread(kept_of_jobs, caller.home, git_at(root.workspace.root), merged):
            caller.progress(note)
    for session in below:
        for note in (note for landed in session.merged for note in landed.left_aside):
            caller.progress(f"{session.id}: {note}")


async def remove_given_up(caller: Caller, tree: Sequence[Session]) -> None:
    """The work that playbooks have discarded, and the folders of their checks. Each branch's commit is named."""
    for session in tree:
        if session.worktree and session.worktree.is_discarded:
            checkout = Checkout.of(session.worktree, session.workspace)
            if checkout.folder.exists():  # It has what no commit holds.
                await remove_one(caller, checkout, Copies())
            if not checkout.folder.exists():
                await remove_one(caller, checkout, Copies(), force=True)
        if session.terms.script_id:
            await asyncio.to_thread(landing.remove_stage, caller.home, session.id)


async def collect(
    caller: Caller, sessions: Sequence[Session], live_roots: Collection[str], is_old: Callable[[Path], bool]
) -> None:
    """A worktree that waits to be merged stays, however old. A clone is built again if its session goes on."""
    home = caller.home
    for parent in (home.worktrees, home.clones):
        await asyncio.to_thread(finish_removals, parent)
    waiting = {checkout.folder for session in sessions for checkout, _ in _unmerged(session)}
    merged = {checkout.folder: (checkout, copies) for session in sessions for checkout, copies in _merged(session)}
    for folder in _folders(home.worktrees):
        if folder.name.endswith(landing.STAGE):
            if not await _is_active(caller, _session_of(folder)):
                await asyncio.to_thread(landing.remove_stage, home, _session_of(folder))
        elif folder in merged:
            await remove_one(caller, *merged[folder])
        elif folder not in waiting and is_old(folder):
            await remove_one(caller, await asyncio.to_thread(Checkout.stray, folder), Copies())
    for folder in _folders(home.clones):
        if (root_id := _session_of(folder)) not in live_roots and not await _is_active(caller, root_id):
            await remove_one(caller, Checkout.clone(folder), await caller.store.read(clones.copies, root_id))
    if kept := [path.name for path in (home.path / "kept").glob("*")]:
        caller.progress(f"Work with no other copy stays in {home.path / 'kept'} until you remove it: {listed(kept)}.")


def _unmerged(session: Session) -> Iterator[tuple[Checkout, Copies]]:
    if session.worktree and not session.worktree.is_discarded:
        yield Checkout.of(session.worktree, session.workspace), Copies()


def _merged(session: Session) -> Iterator[tuple[Checkout, Copies]]:
    for merged in session.merged:
        yield Checkout.of(merged.worktree, merged.workspace), Copies(merged.commit)


async def _is_active(caller: Caller, root_id: str) -> bool:
    """Asked afresh, since checking the folders before this one took time."""
    root = await caller.store.read(lambda tx: tx.sessions.find(root_id))
    return bool(root and root.active)


async def remove_one(caller: Caller, checkout: Checkout, copies: Copies, *, force: bool = False) -> None:
    if user := await caller.store.read(user_of, checkout.folder):
        caller.progress(f"{checkout.folder} is kept, for the job {user.root_id} is {user.standing.state} in it.")
        return
    for note in await asyncio.to_thread(remove, caller.home, checkout, copies, force=force):
        caller.progress(note)


def _folders(parent: Path) -> list[Path]:
    return sorted(path for path in parent.glob("ses_*") if path.is_dir() and not path.suffix)


def _clones_of(home: Home, root_id: str) -> list[Path]:
    return [folder for folder in _folders(home.clones) if _session_of(folder) == root_id]


def _session_of(path: Path) -> str:
    return path.stem.partition("-")[0]


def _drop_locks(home: Home, ids: Collection[str]) -> None:
    for path in (*home.worktrees.glob("ses_*"), *home.clones.glob("ses_*")):
        if path.suffix in (".lock", ".merging") and _session_of(path) in ids:
            path.unlink(missing_ok=True)
