"""Works out what an undo or a redo would do to the files as they are now. Nothing here changes them."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from outlast.contracts.record import Record
from outlast.workspaces.snapshots.permissions import folder_permissions
from outlast.workspaces.snapshots.records import (
    ABSENT,
    EXECUTABLE,
    LINK,
    AnyPath,
    Change,
    FolderChange,
    Version,
    in_git,
    permissions_of,
    searchable,
    with_permissions,
)
from outlast.workspaces.snapshots.versions import version_of


class Swap(Record):
    path: AnyPath
    was: Version
    becomes: Version
    beside: AnyPath
    """The nearest folder that is there before and after."""
    in_place: bool = False
    """A rename would part the file from its other hard links."""


class Plan(Record):
    swaps: tuple[Swap, ...] = ()
    folders: tuple[FolderChange, ...] = ()
    """Those to make or remove, and those whose permissions change. Parents come first."""


def obstructed(changes: Sequence[Change]) -> set[Path]:
    """The files that are in neither of their versions, or have something in their way that is not to go."""
    now = _present(changes)
    blocked = {item.path for item in changes if in_git(now[item.path]) not in (in_git(item.before), in_git(item.after))}
    while True:
        leaving = {change.path for change in changes if change.after == ABSENT} - blocked
        arriving = (change.path for change in changes if change.after and change.path not in blocked)
        if not (more := {path for path in arriving if not leaving.issuperset(_in_the_way(path))}):
            return blocked
        blocked |= more


def plan(changes: Sequence[Change], folders: Sequence[FolderChange], unshared: Collection[Path] = ()) -> Plan:
    """None of the changes may be obstructed. `unshared`: files whose other hard links are not to follow them."""
    now = _present(changes)
    targets = {change.path: _target(change, now[change.path] or ABSENT) for change in changes}
    shared = _shared(path for path in targets if now[path])
    moving = {path: target for path, target in targets.items() if target != now[path]}
    folder_changes = _folders(moving, folders)
    going = {change.path for change in folder_changes if change.after is None}
    swaps = [
        Swap(
            path=path,
            was=now[path] or ABSENT,
            becomes=target,
            beside=next(item for item in path.parents if item not in going and _is_real_folder(item)),
            in_place=path in shared
            and path not in unshared
            and permissions_of(target) is not None
            and all(targets[other] == target for other in shared[path]),
        )
        for path, target in sorted(moving.items())
    ]
    return Plan(swaps=tuple(swaps), folders=tuple(folder_changes))


def _present(changes: Sequence[Change]) -> dict[Path, Version | None]:
    paths = {change.path for change in changes}

    def present(path: Path) -> Version | None:
        if link := next((item for item in reversed(path.parents) if item.is_symlink()), None):
            return ABSENT if link in paths else None
        return version_of(path)

    return {path: present(path) for path in paths}


def _target(change: Change, now: Version) -> Version:
    """Permissions that the change did not touch stay as they are now."""
    if not change.after or change.after.startswith(LINK):
        return change.after or ABSENT
    wanted, present = permissions_of(change.after), permissions_of(now)
    if wanted is None:
        plain = 0o644 if present is None else present & 0o7666
        return with_permissions(change.after, searchable(plain) if change.after.startswith(EXECUTABLE) else plain)
    if present is not None and wanted == permissions_of(change.before):
        return with_permissions(change.after, present)
    return change.after


def _in_the_way(path: Path) -> Iterator[Path]:
    for parent in reversed(path.parents):
        if folder_permissions(parent) is None:
            yield from [parent] if os.path.lexists(parent) else []
            return
    if folder_permissions(path) is not None:
        yield from _files_in(path)


def _files_in(folder: Path) -> Iterator[Path]:
    for item in folder.iterdir():
        yield from [item] if folder_permissions(item) is None else _files_in(item)


def _is_real_folder(path: Path) -> bool:
    return path.is_dir() and path.resolve() == path


def _shared(paths: Iterable[Path]) -> dict[Path, list[Path]]:
    """For each file with several hard links, those of them that are among the paths."""
    groups: defaultdict[tuple[int, int], list[Path]] = defaultdict(list)
    for path in paths:
        if (status := path.lstat()).st_nlink > 1 and not path.is_symlink():
            groups[status.st_dev, status.st_ino].append(path)
    return {path: group for group in groups.values() for path in group}


def _folders(moving: Mapping[Path, Version], wanted: Sequence[FolderChange]) -> list[FolderChange]:
    """With neither `before` nor `after`, a folder is made with the usual permissions."""
    arriving = {path for path, target in moving.items() if target}
    leaving = moving.keys() - arriving
    recorded = {change.path: change.after for change in wanted}
    empty = [
        change.path
        for change in wanted
        if change.before is None and change.after is not None and leaving.issuperset(_in_the_way(change.path))
        if (change.path in leaving or not os.path.lexists(change.path)) and change.path not in arriving
    ]
    needed = {*empty, *(item for path in (*arriving, *empty) for item in path.parents)}
    found = {
        path: FolderChange(path=path, before=None, after=recorded.get(path))
        for path in needed
        if not _is_real_folder(path)
    }
    for change in sorted(wanted, key=lambda item: item.path, reverse=True):
        if not _is_real_folder(change.path) or (now := folder_permissions(change.path)) is None:
            continue
        if change.after is None and change.path not in needed and leaving.issuperset(change.path.iterdir()):
            leaving.add(change.path)
            found[change.path] = FolderChange(path=change.path, before=now, after=None)
        # One that was to go and cannot must still let its files go.
        elif now == change.before and (after := now | 0o700 if change.after is None else change.after) != now:
            found[change.path] = FolderChange(path=change.path, before=now, after=after)
    for top in filter(_is_real_folder, arriving):
        for path in (Path(name) for name, _, _ in os.walk(top)):
            found[path] = FolderChange(path=path, before=folder_permissions(path), after=None)
    return [change for _, change in sorted(found.items())]
