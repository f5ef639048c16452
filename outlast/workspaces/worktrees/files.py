"""Writing into someone's checkout: all of a change or none of it, and over nothing that exists only there."""

import filecmp
import os
import shlex
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from outlast.base.errors import OutlastError
from outlast.base.text import clean
from outlast.workspaces.git import Git, GitError, nul_separated
from outlast.workspaces.worktrees import commits
from outlast.workspaces.worktrees.checkout import files_in, is_folder, listed, stamp
from outlast.workspaces.worktrees.commits import GITLINK, Difference

_REGULAR = "100"
"""How the mode of a file begins, unless it is a link or a submodule."""
_BLOCK_BYTES = 4096
_BYTES_FOR_GIT = 1_000_000


class InTheWay(OutlastError):
    def __init__(self, folder: Path, names: list[str]) -> None:
        super().__init__(
            f"It would overwrite uncommitted work in {folder}: {listed(names)}. "
            "First commit it, move it away, or stash it (`git stash -u` takes new files too)."
        )


class HalfWritten(OutlastError):
    def __init__(self, folder: Path, names: list[str], found: str, replaced: list[str], cause: GitError) -> None:
        """`found` is the tree of the files as they were. If it has uncommitted work, nothing else leads to that."""
        restore = shlex.join(["git", "-C", str(folder), "--literal-pathspecs", "restore", f"--source={found}", "--"])
        advice = "Mend the cause, and run it again."
        if spelled := [name for name in replaced if clean(name) == name]:  # One that does not match would stop all.
            advice = (
                "Mend the cause, get your versions back with this command, and then run it again. "
                "The command overwrites what is at these paths, so first copy anything that you have put there since. "
                f"After two weeks, `git gc` may drop your versions.\n{restore} {shlex.join(spelled)}"
            )
        super().__init__(
            clean(
                f"{cause}\nThese files in {folder} could not be put back, and may be missing or changed already: "
                f"{listed(names)}. {advice}"
            )
        )


def switch_files(git: Git, old: str, new: str) -> None:
    """From one tree to another. Neither the index nor a branch changes."""
    with _guarded(git, old, new) as (spare, found):
        spare.run("read-tree", "-m", "-u", found, new)


def fast_forward(git: Git, old: str, new: str) -> None:
    """The files, the index and the branch, in one git process, which outlives us if we are killed."""
    changes = commits.differences(git, old, new)
    index = git.line("write-tree")
    staged = commits.differences(git, old, index)
    if blocked := [name for name in changes if name in staged and staged[name].new != changes[name].new]:
        raise InTheWay(git.directory, blocked)
    with _guarded(git, old, new) as (_, found):
        # git refuses a file that is already as it should be, unless that is staged.
        arrived = {
            name: item for name, item in commits.differences(git, old, found).items() if item == changes.get(name)
        }
        try:
            _stage(git, {name: item.new for name, item in arrived.items()}, len(old))
            git.run("update-index", "-q", "--refresh", accept=(0, 1))
            options = ("--ff-only", "--no-squash", "--no-autostash", "--no-overwrite-ignore", "--no-verify-signatures")
            git.run("merge", "--quiet", *options, new)
        except GitError:
            since = commits.differences(git, index, git.line("write-tree"))
            _stage(git, {name: item.old for name, item in since.items() if name in changes}, len(old))
            raise


def _stage(git: Git, versions: Mapping[str, str], hash_length: int) -> None:
    if rows := [f"{version or '0 ' + '0' * hash_length}\t{name}" for name, version in versions.items()]:
        git.run("update-index", "-z", "--index-info", input=nul_separated(rows))


@contextmanager
def _guarded(git: Git, old: str, new: str) -> Iterator[tuple[Git, str]]:
    """Each file to be changed must be absent or in one of its two versions. If git fails, they are put back."""
    changes = commits.differences(git, old, new)
    with commits.spare_index(git) as spare:
        found = _as_found(spare, old, changes)
        own = commits.differences(git, old, found).items()
        blocked = [name for name, item in own if name in changes and item.new not in ("", changes[name].new)]
        due = commits.differences(git, found, new)
        blocked += commits.filtered_out(git, found, [name for name in changes if name in due])
        if blocked := blocked + [name for item in changes for name in _obstacles(git.directory, item, changes)]:
            raise InTheWay(git.directory, sorted(set(blocked)))
        _check_room(git, due)
        stamps = {name: stamp(git.directory / name) for name in due}
        try:
            yield spare, found
        except GitError as error:
            _remove_cut_off(git, due, stamps)
            try:
                now = _as_found(spare, old, changes)
                ours = commits.differences(git, found, now)
                # What is in neither version was written by someone else just now.
                if ours and all(name in changes and item.new in ("", changes[name].new) for name, item in ours.items()):
                    spare.run("read-tree", "-m", "-u", now, found)
            except GitError:
                _remove_cut_off(git, commits.differences(git, new, found), stamps)
                replaced = [name for name in due if due[name].old and stamp(git.directory / name) != stamps[name]]
                raise HalfWritten(git.directory, list(due), found, replaced, error) from None
            raise


def _blobs(changes: Mapping[str, Difference]) -> dict[str, str]:
    return {name: item.new.split()[1] for name, item in changes.items() if item.new.startswith(_REGULAR)}


def _check_room(git: Git, changes: Mapping[str, Difference]) -> None:
    """git removes a file before it writes the new version, so a full disk would leave neither."""
    if not (blobs := _blobs(changes).values()):
        return
    if not (disk := shutil.disk_usage(git.directory)).total:  # Some mounts tell no sizes.
        return
    sizes = git.run("cat-file", "--batch-check=%(objectsize)", input="\n".join(blobs).encode()).split()
    deleted = [git.directory / name for name, item in changes.items() if not item.new]  # These go first.
    freed = sum(path.lstat().st_size for path in deleted if os.path.lexists(path))
    if (needed := sum(int(size) + _BLOCK_BYTES for size in sizes) + _BYTES_FOR_GIT - freed) > disk.free:
        raise OutlastError(f"There is no room in {git.directory} for {needed:,} bytes: {disk.free:,} are free.")


def _remove_cut_off(git: Git, changes: Mapping[str, Difference], stamps: Mapping[str, str]) -> None:
    """A file that git has only begun to write would pass for someone's work. All that it holds is in the blob."""
    for name, blob in _blobs(changes).items():
        path = git.directory / name
        if stamp(path) != stamps[name] and not (path.is_symlink() or _parent_file(git.directory, name)):
            with suppress(GitError, OSError):
                written, whole = path.read_bytes(), git.run("cat-file", "--filters", f"--path={name}", blob)
                if len(written) < len(whole) and whole.startswith(written):
                    path.unlink()


def _as_found(spare: Git, old: str, changes: Mapping[str, Difference]) -> str:
    """`old`, with these files as they are on disk. A fresh index heeds no ignore rule and no flag."""
    root = spare.directory
    names = [name for name, item in changes.items() if not item.old.startswith(GITLINK)]
    there = {name for name in names if not _parent_file(root, name) and _is_file(root / name)}
    spare.run("read-tree", old)
    spare.run("update-index", "--force-remove", "-z", "--stdin", input=nul_separated(sorted(set(names) - there)))
    spare.run("update-index", "--add", "--replace", "-z", "--stdin", input=nul_separated(sorted(there)))
    return spare.line("write-tree")


def _obstacles(root: Path, name: str, changes: Mapping[str, Difference]) -> list[str]:
    """A file where a folder is needed, or the reverse, that the change itself does not take away."""
    if not (new := changes[name].new):
        return []
    if parent := _parent_file(root, name):
        return [] if parent in changes else [parent]
    if is_folder(root / name) and not new.startswith(GITLINK):
        return [inner for inner in files_in(root / name, f"{name}/") if inner not in changes]
    return []


def _is_file(path: Path) -> bool:
    return os.path.lexists(path) and not is_folder(path)


def _parent_file(root: Path, name: str) -> str:
    return next((str(parent) for parent in reversed(Path(name).parents[:-1]) if _is_file(root / parent)), "")


def same(one: Path, other: Path) -> bool:
    """Whether `other` is a copy of `one`, and no mere way to it."""
    if one.is_symlink() or other.is_symlink():
        return one.is_symlink() and other.is_symlink() and one.readlink() == other.readlink()
    if one.resolve() == other.resolve():
        return False
    if one.is_dir():
        return other.is_dir() and all(same(one / name, other / name) for name in files_in(one))
    filecmp.clear_cache()
    return other.is_file() and filecmp.cmp(one, other, shallow=False)


def copy_new(source: Path, root: Path, name: str, copy: Callable[[str, str], object] = shutil.copy2) -> bool:
    """Copy a file or a folder to `name` in `root`, whole, unless that is taken. Returns whether a copy is there."""
    target = root / name
    if _parent_file(root, name):
        return False
    if os.path.lexists(target) and not (is_folder(source) and is_folder(target) and not any(target.iterdir())):
        return same(source, target)
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".outlast-") as scratch:
        staged = Path(scratch, "copy")
        if source.is_symlink():
            staged.symlink_to(source.readlink())
        elif source.is_dir():
            shutil.copytree(source, staged, symlinks=True, copy_function=copy)
        else:
            copy(str(source), str(staged))
        if _is_file(target):
            return False
        staged.rename(target)
    return True
