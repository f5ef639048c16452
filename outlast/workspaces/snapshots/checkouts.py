"""What the person's own repositories say: where they stand, and what they track. They are only read."""

import bisect
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path

from outlast.base.text import clean
from outlast.workspaces.git import Git, GitError
from outlast.workspaces.snapshots.records import Head

_SECONDS = 60
_BRANCHES = "refs/heads/"


def head_of(root: Path) -> Head:
    with suppress(OSError):  # The usual case needs no process.
        folder = _git_folder(root)
        target = _text(folder / "HEAD")
        if not target.startswith("ref: "):
            return Head(commit=clean(target))
        name = target.removeprefix("ref: ")
        shared = folder / _text(folder / "commondir") if (folder / "commondir").exists() else folder
        if not (shared / "reftable").exists():
            return Head(branch=clean(name.removeprefix(_BRANCHES)), commit=clean(_tip(shared, name)))
    if (root / ".git").exists():
        with suppress(GitError):
            name = _git(root).line("symbolic-ref", "--quiet", "HEAD", accept=(0, 1))
            commit = _git(root).line("rev-parse", "--quiet", "--verify", "HEAD", accept=(0, 1))
            return Head(branch=clean(name.removeprefix(_BRANCHES)), commit=commit)
    return Head()


def inner_heads(root: Path, folders: Iterable[Path | str]) -> dict[Path, Head]:
    """Of those of the folders that are submodules or nested repositories."""
    found = (Path(folder) for folder in set(folders) if os.access(f"{folder}/.git", os.F_OK, follow_symlinks=False))
    return {path: head_of(path) for path in found if root in path.parents}


def tracked_among(root: Path, names: Iterable[str]) -> Iterator[str]:
    """What the nearest repository tracks of these files, and in these folders, whose names end with a slash."""

    @cache
    def repository(folder: str) -> tuple[str, tuple[str, ...]]:
        if not folder or (root / folder / ".git").exists():
            return folder and f"{folder}/", _tracked(root / folder)
        return repository(folder.rpartition("/")[0])

    for name in names:
        prefix, tracked = repository(name.rstrip("/").rpartition("/")[0])
        inner = name.removeprefix(prefix)
        exact = inner.rstrip("/")
        found = [exact] if tracked[(at := bisect.bisect_left(tracked, exact)) : at + 1] == (exact,) else []
        if inner != exact:  # "0" is the character after the slash.
            found += tracked[bisect.bisect_left(tracked, inner) : bisect.bisect_left(tracked, f"{exact}0")]
        for item in found:
            yield from _with_submodules(root, prefix + item)


def _with_submodules(root: Path, name: str) -> Iterator[str]:
    if (root / name / ".git").exists() and not (root / name).is_symlink():
        for item in _tracked(root / name):
            yield from _with_submodules(root, f"{name}/{item}")
    else:
        yield name


def _tracked(root: Path) -> tuple[str, ...]:
    try:
        status = (_git_folder(root) / "index").stat()
        return _listed(root, (status.st_ino, status.st_ctime_ns, status.st_size))
    except (OSError, GitError):
        return ()


@lru_cache(maxsize=32)
def _listed(root: Path, _index_stamp: tuple[int, ...]) -> tuple[str, ...]:
    # A job can write the repository's configuration, and a monitor is a program that git would start.
    listing = ("-c", "core.fsmonitor=false", "ls-files", "-z")
    try:
        names = _git(root).fields(*listing, "--sparse")
    except GitError:  # It is an option only from git 2.35. Worktrees need a newer one, but snapshots do not.
        names = _git(root).fields(*listing)
    return tuple(sorted(name for name in names if not {"", ".."} & set(name.split("/"))))


def _tip(shared: Path, ref: str) -> str:
    """Empty before a branch's first commit."""
    with suppress(FileNotFoundError):
        return _text(shared / ref)
    packed = _text(shared / "packed-refs") if (shared / "packed-refs").exists() else ""
    before, found, _ = f"{packed}\n".partition(f" {ref}\n")
    return before.rpartition("\n")[2] if found else ""


def _git(root: Path) -> Git:
    return Git(root, timeout=_SECONDS).having(GIT_DIR=root / ".git", GIT_WORK_TREE=root)


def _git_folder(root: Path) -> Path:
    mark = root / ".git"
    return root / _text(mark).removeprefix("gitdir: ") if mark.is_file() else mark


def _text(path: Path) -> str:
    return os.fsdecode(path.read_bytes()).strip()
