"""Removing sessions, and what ended jobs leave behind."""

import asyncio
import re
import shutil
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from outlast.base import scratch
from outlast.base.errors import UsageError
from outlast.base.home import Home
from outlast.base.ids import now_ms
from outlast.jobs import trail
from outlast.services import checkouts, restoring
from outlast.services.caller import Caller
from outlast.store import Transaction
from outlast.store.footprints import Footprint
from outlast.store.session import Session
from outlast.workspaces.snapshots import Archive, saved

# A client makes a secrets file or a worktree a moment before the store knows of it.
_GRACE_SECONDS = 3600
# The home may be a folder that had such subfolders already, so only names that we give are taken for ours.
_OUR_NAMES = {"calls": r"(prt|ses)_.+", "secrets": r"[0-9a-f]{24}\.json|tmp\w{8}", "snapshots": r"[0-9a-f]{16}"}


async def delete(caller: Caller, session_id: str, force: bool) -> None:
    caller.refuse_agents()
    tree = await caller.store.read(_deletable, session_id)
    if not force:
        await restoring.refuse_half_restored(caller, session_id)
        await checkouts.refuse_unmerged(tree)
        await checkouts.save_stored_work(caller, tree[0])
    owners = await caller.store.write(session_id, _drop, session_id)
    saved.give_up(caller.home, session_id)
    await checkouts.remove_all(caller, tree, force=force)
    ids = {session.id for session in tree}
    scratch.clear(scratch.folder(caller.home, session_id))
    # Release 0.1.0 kept the sandbox's /tmp there.
    _remove(path for path in (caller.home.path / "scratch").glob(f"{session_id}*") if _root_of(path) == session_id)
    _remove([trail.path(caller.home, session_id), *(caller.home.path / "watches").glob(f"{session_id}-*")])
    _remove(path for path in (caller.home.path / "playbooks").glob("ses_*") if path.stem in ids)
    _remove(folder for folder in caller.home.calls.glob("*") if owners.get(_effect_key(folder)) in ids)
    _remove(
        caller.home.folder("secrets").glob(f"{tree[0].configuration.secrets_id}.json") if tree[0].configuration else ()
    )


async def collect(caller: Caller, older_than: float) -> int:
    """Returns the bytes freed."""
    caller.refuse_agents()
    home, store = caller.home, caller.store
    before = await asyncio.to_thread(_size, home)
    folders, trails = _ours(home, "calls"), [trail.path(home, root_id) for root_id in trail.root_ids(home)]
    sessions, owners = await store.read(lambda tx: (tx.sessions.all(), tx.removal.effect_owners()))
    cutoff = now_ms() - older_than * 1000
    if lost := _lost_since(cutoff, trails, sessions):
        caller.progress(
            f"Nothing was removed: the store lacks {', '.join(lost)}, and `outlast restore` would need their files. "
            "They go when they are older than --older-than."
        )
        return 0
    live_roots = {session.root_id for session in sessions if session.active or session.updated > cutoff}
    for root_id in {session.root_id for session in sessions} - live_roots:
        if not await store.write(root_id, _drop_working_data, root_id):
            live_roots.add(root_id)
    live = {session.id for session in sessions if session.root_id in live_roots}
    _remove(folder for folder in folders if owners.get(_effect_key(folder)) not in live)
    in_use = {session.configuration.secrets_id for session in sessions if session.configuration and session.id in live}
    in_use |= await store.read(lambda tx: tx.schedules.secrets_ids())
    known = {session.configuration.secrets_id for session in sessions if session.configuration}
    await checkouts.collect(caller, sessions, live_roots, _is_old)
    _remove(path for path in (home.path / "scratch").glob("ses_*") if _root_of(path) not in live_roots)
    _remove(path for path in (home.path / "watches").glob("ses_*") if _root_of(path) not in live_roots)
    _remove(path for path in (home.path / "playbooks").glob("ses_*") if path.stem not in live)
    _remove(path for path in trails if path.name not in live_roots)
    strays = _ours(home, "secrets")
    _remove(path for path in strays if path.stem not in in_use and (path.stem in known or _is_old(path)))
    sessions, footprints = await store.read(lambda tx: (tx.sessions.all(), tx.footprints.all()))
    live_roots |= {session.root_id for session in sessions if session.active}
    await asyncio.to_thread(scratch.clear_all_but, home, live_roots)
    await asyncio.to_thread(_collect_snapshots, home, sessions, footprints)
    return max(0, before - await asyncio.to_thread(_size, home))


def _lost_since(cutoff: float, trails: Iterable[Path], sessions: Sequence[Session]) -> list[str]:
    """The recent jobs that a new store or an older copy lacks. Their files look like nobody's."""
    known = {session.id for session in sessions}
    return sorted(
        path.name
        for path in trails
        if path.name not in known and path.exists() and path.stat().st_mtime * 1000 > cutoff
    )


def _deletable(tx: Transaction, session_id: str) -> list[Session]:
    tree = tx.sessions.subtree(session_id)
    if tree[0].parent_id:
        raise UsageError(f"{session_id} is a subagent. It goes with its root session, {tree[0].root_id}.")
    if any(session.active for session in tree):
        raise UsageError("The job has not ended. Abort it first.")
    checkouts.refuse_in_use(tx, tree)
    return tree


def _drop(tx: Transaction, session_id: str) -> dict[str, str]:
    owners = tx.removal.effect_owners()
    _deletable(tx, session_id)  # It may have been given a new job meanwhile.
    tx.removal.drop_tree(session_id)
    tx.events.append(session_id, "deleted", session_id)
    return owners


def _drop_working_data(tx: Transaction, root_id: str) -> bool:
    if any(session.active for session in tx.sessions.subtree(root_id)):
        return False
    tx.removal.drop_working_data(root_id)
    return True


def _collect_snapshots(home: Home, sessions: Sequence[Session], footprints: Sequence[Footprint]) -> None:
    busy = {Archive(home, session.workspace.root).folder for session in sessions if session.active}
    versions: defaultdict[Path, set[str]] = defaultdict(set)
    for footprint in footprints:
        versions[footprint.workspace] |= footprint.versions
    archives = {archive.folder: archive for archive in (Archive(home, root) for root in versions)}
    for folder in set(_ours(home, "snapshots")) - busy:
        if archive := archives.get(folder):
            archive.keep_only(versions[archive.root])
        else:
            _remove([folder])


def _ours(home: Home, folder: str) -> list[Path]:
    return [path for path in home.folder(folder).iterdir() if re.fullmatch(_OUR_NAMES[folder], path.name)]


def _effect_key(folder: Path) -> str:
    """A call that was run again has a number after its key, and one that sets a worktree up has a second folder."""
    return re.sub(r"^(prt_\w+)(-\d+)?(-setup)?$", r"\1", folder.name)


def _root_of(folder: Path) -> str:
    return folder.stem.partition("-")[0]


def _is_old(path: Path) -> bool:
    return path.stat().st_mtime < time.time() - _GRACE_SECONDS


def _remove(paths: Iterable[Path]) -> None:
    for path in paths:
        if path.is_dir():
            shutil.rmtree(path, ignore_errors=True)
        else:
            path.unlink(missing_ok=True)


def _size(home: Home) -> int:
    total = 0
    for name in ("calls", "snapshots", "secrets"):
        for path in (home.path / name).rglob("*"):
            with suppress(OSError):
                total += path.lstat().st_size
    return total
