"""Carrying out a plan: all of it or none, and only once what it replaces has been saved. These methods block.

What is to go is copied to a folder in the home, and what is to come is staged beside its place. Only then do the
files change, by renames, so that going back needs no room. Until `finish`, the folder is marked as pending, and
`roll_back` works from what it finds on the disk, in this process or a later one.
"""

import errno
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from outlast.base import faults
from outlast.base.errors import UsageError
from outlast.base.home import write_private
from outlast.workspaces.snapshots import disk
from outlast.workspaces.snapshots.archive import Archive
from outlast.workspaces.snapshots.permissions import folder_permissions
from outlast.workspaces.snapshots.planning import Plan, Swap
from outlast.workspaces.snapshots.records import ABSENT, Version, digest_of
from outlast.workspaces.snapshots.scanning import STAGING
from outlast.workspaces.snapshots.versions import version_of


class Restoration:
    def __init__(self, archive: Archive, folder: Path, plan: Plan) -> None:
        self.folder = folder
        self.plan = plan
        self._archive = archive

    @classmethod
    def load(cls, archive: Archive, folder: Path) -> "Restoration | None":
        try:
            return cls(archive, folder, Plan.model_validate_json((folder / "plan.json").read_bytes()))
        except (OSError, ValueError):
            return None

    @property
    def has_copies(self) -> bool:
        return any(swap.was for swap in self.plan.swaps)

    def copy_of(self, path: Path) -> Path:
        if path.is_relative_to(self._archive.root):
            return self.folder / "files" / path.relative_to(self._archive.root)
        return self.folder / "outside" / path.relative_to(path.anchor)

    def carry_out(self, reversing: "Restoration | None" = None) -> None:
        """Follow it with `finish`, or with `roll_back`, also if it raises. `reversing` lends its copies."""
        self._check_ground()
        self.folder.mkdir(parents=True)
        (self.folder / "pending").touch()
        write_private(self.folder / "plan.json", self.plan.model_dump_json())
        stamps = {swap.path: self._save(swap) for swap in self.plan.swaps if swap.was}
        self._open_folders()
        for index, swap in enumerate(self.plan.swaps):
            with _needing_room(swap.beside):
                self._slot(index, "new").parent.mkdir(mode=0o700, exist_ok=True)
                if swap.becomes:
                    copy = reversing.copy_of(swap.path) if reversing else None
                    self._stage(swap.becomes, self._slot(index, "new"), copy)
                    _take_owner(self._slot(index, "new"), swap)
        (self.folder / "landing").touch()
        disk.sync_folders([*(self.copy_of(path) for path in stamps), self.folder / "landing"], self._archive.home.path)
        faults.reach("undo.staged")
        self._set_aside(stamps)
        self._land()

    def finish(self) -> None:
        self._clear_stages()
        self._set_folders({change.path: change.after for change in self.plan.folders})
        if self.plan.swaps or self.plan.folders:
            (self.folder / "pending").unlink()
            (self.folder / "landing").unlink(missing_ok=True)
        else:
            self._remove()

    def roll_back(self, *, later: bool = False) -> list[Path]:
        """Returns the files that someone has changed meanwhile, which stay. The copies then stay too."""
        if not self.folder.exists():
            return []
        if (self.folder / "landing").exists():
            self._open_folders()
            self._take_out(later)
            self._put_back()
        self._clear_stages()
        self._set_folders({change.path: change.before for change in self.plan.folders})
        landed = self.plan.swaps if (self.folder / "landing").exists() else ()
        changed = [swap.path for swap in landed if swap.was and version_of(swap.path) != swap.was]
        if changed or (self.folder / "torn").exists():
            (self.folder / "pending").unlink()
        else:
            self._remove()
        return changed

    def discard_if_back(self) -> None:
        """The copies go only on proof that each is in its place again."""
        saved = [swap for swap in self.plan.swaps if swap.was]
        if all(version_of(swap.path) == version_of(self.copy_of(swap.path)) for swap in saved):
            self._remove()

    def _check_ground(self) -> None:
        opened = {change.path for change in self.plan.folders}
        places = {swap.beside for swap in self.plan.swaps} | {swap.path.parent for swap in self.plan.swaps if swap.was}
        for place in sorted(places - opened):
            if not os.access(place, os.W_OK | os.X_OK):
                raise UsageError(f"The folder {place} is read-only.")
        home = self._archive.home.path
        needed = sum(swap.path.lstat().st_size for swap in self.plan.swaps if swap.was)
        if needed > (free := shutil.disk_usage(home).free):
            raise UsageError(f"There is no room in {home} to save {needed:,} bytes first: {free:,} are free.")

    def _save(self, swap: Swap) -> tuple[int, ...]:
        stamp, copy = disk.stamp(swap.path), self.copy_of(swap.path)
        copy.parent.mkdir(parents=True, exist_ok=True)
        disk.copy(swap.path, copy)
        if digest_of(version_of(copy)) != digest_of(swap.was):
            raise _changing(swap)
        return stamp

    def _stage(self, version: Version, slot: Path, copy: Path | None) -> None:
        if copy and digest_of(version_of(copy)) == digest_of(version):
            disk.copy(copy, slot)
        else:
            disk.create(slot, version, self._archive.content(version))
            if digest_of(version_of(slot)) != digest_of(version):
                raise self._archive.damaged()
            disk.sync(slot)

    def _set_aside(self, stamps: Mapping[Path, tuple[int, ...]]) -> None:
        for swap in self.plan.swaps:
            if swap.was and disk.stamp(swap.path) != stamps[swap.path]:
                raise _changing(swap)
        for index, swap in enumerate(self.plan.swaps):
            if swap.was and not swap.in_place:
                swap.path.rename(self._slot(index, "old"))
                if disk.stamp(self._slot(index, "old")) != stamps[swap.path]:
                    raise _changing(swap)
                faults.reach("undo.removed")
        for change in reversed(self.plan.folders):
            if change.before is not None and change.after is None:
                change.path.rmdir()

    def _land(self) -> None:
        for change in self.plan.folders:
            if change.before is None:
                change.path.mkdir(mode=0o777 if change.after is None else 0o700)
        for index, swap in enumerate(self.plan.swaps):
            if swap.in_place:
                self._slot(index, "writing").touch()
                disk.overwrite(swap.path, self._slot(index, "new"), swap.becomes)
                self._slot(index, "writing").unlink()
            elif swap.becomes:
                if os.path.lexists(swap.path):
                    raise _changing(swap)
                disk.set_permissions(self._slot(index, "new"), swap.becomes)
                self._slot(index, "new").rename(swap.path)
            faults.reach("undo.landed")
        disk.sync_folders([swap.path for swap in self.plan.swaps if swap.path.parent.is_dir()])

    def _take_out(self, later: bool) -> None:
        for index, swap in enumerate(self.plan.swaps):
            is_torn = self._slot(index, "writing").exists() and swap.path.is_file()
            has_landed = swap.becomes and disk.is_reached_directly(swap.path) and version_of(swap.path) == swap.becomes
            if is_torn and later:  # Half of our write cannot be told from someone's edit since.
                (self.folder / "torn").mkdir(exist_ok=True)
                disk.copy(swap.path, self.folder / "torn" / f"{index}-{swap.path.name}")
            if swap.in_place and (is_torn or has_landed):
                self._slot(index, "writing").parent.mkdir(mode=0o700, exist_ok=True)
                self._slot(index, "writing").touch()
                disk.overwrite(swap.path, self.copy_of(swap.path), swap.was)
                self._slot(index, "writing").unlink()
            elif has_landed:
                swap.path.unlink()
        for change in reversed(self.plan.folders):
            if change.before is None and disk.is_reached_directly(change.path):
                with suppress(OSError):
                    change.path.rmdir()

    def _put_back(self) -> None:
        for change in self.plan.folders:
            if change.before is not None and disk.is_reached_directly(change.path) and not os.path.lexists(change.path):
                change.path.mkdir(mode=0o700, parents=True)
        for index, swap in enumerate(self.plan.swaps):
            if swap.was and disk.is_reached_directly(swap.path) and not os.path.lexists(swap.path):
                old = self._slot(index, "old")
                if not os.path.lexists(old):  # Someone has tidied the stage away.
                    old.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                    disk.copy(self.copy_of(swap.path), old)
                swap.path.parent.mkdir(parents=True, exist_ok=True)
                old.rename(swap.path)

    def _open_folders(self) -> None:
        for change in self.plan.folders:
            if disk.is_reached_directly(change.path) and (bits := folder_permissions(change.path)) is not None:
                change.path.chmod(bits | 0o700)

    def _set_folders(self, permissions: Mapping[Path, int | None]) -> None:
        for path, bits in reversed(list(permissions.items())):
            if bits is not None and disk.is_reached_directly(path) and folder_permissions(path) not in (None, bits):
                path.chmod(bits)

    def _clear_stages(self) -> None:
        for stage in {self._slot(index, "new").parent for index in range(len(self.plan.swaps))}:
            shutil.rmtree(stage, ignore_errors=True)

    def _slot(self, index: int, kind: str) -> Path:
        return self.plan.swaps[index].beside / f"{STAGING}{self.folder.name}" / f"{index}.{kind}"

    def _remove(self) -> None:
        (self.folder / "plan.json").unlink(missing_ok=True)  # First, so that nothing is restored from half of it.
        shutil.rmtree(self.folder)
        with suppress(OSError):
            self.folder.parent.rmdir()


@contextmanager
def _needing_room(folder: Path) -> Iterator[None]:
    """Only trying tells whether there is enough, with quotas and compression."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise UsageError(f"There is no room in {folder} for the files. Free some, and run it again.") from None


def _changing(swap: Swap) -> UsageError:
    return UsageError(f"Something is changing {swap.path} right now.")


def _take_owner(slot: Path, swap: Swap) -> None:
    if swap.was != ABSENT:
        with suppress(PermissionError):
            os.lchown(slot, swap.path.lstat().st_uid, swap.path.lstat().st_gid)
