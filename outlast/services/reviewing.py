"""The files that a session changed, as a list to go through. A file's content is read only when it is shown."""

import asyncio
import hashlib
import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from cachetools import TTLCache

from outlast.base.errors import OutlastError, UsageError
from outlast.base.text import clean
from outlast.contracts.transcript import UserMessage
from outlast.jobs import changes, gaps
from outlast.services import diffing
from outlast.services.caller import Caller
from outlast.store import Transaction
from outlast.store.footprints import Footprint
from outlast.store.session import Session
from outlast.workspaces.snapshots import ABSENT, Archive, Change, FileDiff
from outlast.workspaces.snapshots.diffs import renames
from outlast.workspaces.snapshots.records import in_git
from outlast.workspaces.worktrees import commits
from outlast.workspaces.worktrees.checkout import git_at

Reach = Literal["all", "last"]
"""All of a session's changes, or those of its last prompt."""


@dataclass(frozen=True)
class Entry:
    """It has either two versions in the snapshots, or a stored patch."""

    key: str
    name: str
    change: Change | None = None
    patch: FileDiff | None = None
    old_name: str | None = None

    @property
    def status(self) -> Literal["added", "deleted", "modified", "renamed"]:
        if self.old_name:
            return "renamed"
        if self.patch:
            return self.patch.status
        assert self.change
        return "added" if self.change.before == ABSENT else "deleted" if self.change.after == ABSENT else "modified"

    @property
    def version(self) -> str:
        """Of what the file has become, so that it is the same in either reach."""
        content = self.patch.patch if self.patch else self.change and in_git(self.change.after)
        return hashlib.sha256(str(content).encode()).hexdigest()[:12]


@dataclass(frozen=True)
class Review:
    session: Session
    archive: Archive
    entries: dict[str, Entry]
    footprints: Sequence[Footprint]
    """Those that the entries were made of."""
    gaps: Sequence[str]
    has_earlier: bool
    """Some of the session's changes are older than its last prompt."""


@dataclass(frozen=True)
class _Record:
    session: Session
    footprints: list[Footprint] = field(default_factory=list)
    patches: list[FileDiff] = field(default_factory=list)
    gaps: Sequence[str] = ()
    has_earlier: bool = False


# Each file of a review is asked for apart. The key changes with anything that happens in the tree.
_recent: TTLCache[tuple[object, ...], Review] = TTLCache(16, ttl=60)


async def review(caller: Caller, session_id: str, reach: Reach) -> Review:
    def key_of(tx: Transaction) -> tuple[object, ...]:
        session = tx.sessions.get(session_id)
        return caller.home.path, session_id, reach, session.revision, tx.events.position(session.root_id)

    if found := _recent.get(key := await caller.store.read(key_of)):
        return found
    record = await caller.store.read(_read, caller, session_id, reach)
    found = _recent[key] = await asyncio.to_thread(_assemble, caller, record, reach)
    return found


def name_in(root: Path, path: Path) -> str:
    return clean(str(path).removeprefix(f"{root}{os.sep}"))


def _read(tx: Transaction, caller: Caller, session_id: str, reach: Reach) -> _Record:
    session, root = tx.sessions.get(session_id), tx.sessions.lineage(session_id)[-1]
    if root.origin:
        if not root.origin.result_id:
            return _Record(session, gaps=["The changes of a job on a clone are shown once it is done."])
        return _Record(session, patches=diffing.stored_patch(tx, root.origin.result_id))
    if caller.is_elsewhere(root):
        raise UsageError("That needs the job's files, and they are a worker's.")
    footprints, patches = changes.standing(tx, session_id), diffing.merged_patches(tx, session)
    latest = _of_last_prompt(tx, session, footprints)
    has_earlier = bool(footprints) and (bool(patches) or len(latest) < len(footprints))
    if reach == "last" and has_earlier:
        footprints, patches = latest, []
    missing = [*gaps.in_diff(tx, session_id).all, *diffing.cut_off(caller, session_id)]
    return _Record(session, footprints, patches, missing, has_earlier)


def _of_last_prompt(tx: Transaction, session: Session, footprints: list[Footprint]) -> list[Footprint]:
    if session.parent_id:  # A footprint has the root's step.
        return changes.of(tx, session.id, this_job=True)
    prompts = (
        info.step for info in tx.transcripts.infos(session.id) if isinstance(info, UserMessage) and info.is_prompt
    )
    first = max(prompts, default=0)
    return [item for item in footprints if item.step >= first]


def _assemble(caller: Caller, record: _Record, reach: Reach) -> Review:
    session, root = record.session, record.session.workspace.root
    archive = Archive(caller.home, root)
    net = [item for item in changes.net(record.footprints) if item.is_known]
    if reach == "all" and session.worktree:
        net = _from_base(archive, session, net, changes.interleaved(record.footprints))
    entries = [
        Entry(name := name_in(root, item.path), name, change=item)
        for item in net
        if in_git(item.before) != in_git(item.after)
    ]
    entries = [*_of_patches(record.patches), *_with_renames(archive, entries)]
    entries.sort(key=lambda entry: os.path.split(entry.name))
    by_key = {entry.key: entry for entry in entries}
    return Review(session, archive, by_key, record.footprints, record.gaps, record.has_earlier)


def _from_base(archive: Archive, session: Session, net: list[Change], paths: set[Path]) -> list[Change]:
    """A branch that was merged into the worktree has changed these files too, and that is not the job's work."""
    assert session.worktree
    origin, base, found = git_at(session.worktree.origin.root), session.worktree.base, {}
    with suppress(OutlastError):
        versions = commits.entries(origin, base) if paths else {}
        for path in paths:
            if version := versions.get(name := name_in(session.workspace.root, path)):
                content = origin.run("cat-file", "--filters", f"{base}:{name}")
                found[path] = f"{version.split()[0]} {archive.git.line('hash-object', '-w', '--stdin', input=content)}"
    return [item.model_copy(update={"before": found[item.path]}) if item.path in found else item for item in net]


def _with_renames(archive: Archive, entries: list[Entry]) -> Iterable[Entry]:
    by_name = {entry.name: entry for entry in entries}
    gone = {entry.name: entry.change.before for entry in entries if entry.change and entry.status == "deleted"}
    new = {entry.name: entry.change.after for entry in entries if entry.change and entry.status == "added"}
    for old_name, name in renames(archive, gone, new) if gone and new else ():
        old, entry = by_name.pop(old_name), by_name[name]
        assert old.change and entry.change
        change = entry.change.model_copy(update={"before": old.change.before})
        by_name[name] = replace(entry, change=change, old_name=old_name)
    return by_name.values()


def _of_patches(patches: Sequence[FileDiff]) -> list[Entry]:
    """A stored patch knows no renames. Those that kept the content are found again."""
    gone, found = defaultdict(list), []
    for item in patches:
        if item.status == "deleted" and item.deletions:
            gone[_content(item)].append(item)
    moved = set()
    for number, item in enumerate(patches):
        entry = Entry(f"{number}:{item.file}", item.file, patch=item)
        if item.status == "added" and gone and (sources := gone.get(_content(item))):
            moved.add(id(source := sources.pop()))
            same = item.model_copy(update={"additions": 0, "patch": ""})
            entry = replace(entry, patch=same, old_name=source.file)
        found.append(entry)
    return [entry for entry in found if id(entry.patch) not in moved]


def _content(item: FileDiff) -> str:
    return "\n".join(line[1:] for line in item.patch.partition("\n@@")[2].split("\n")[1:])
