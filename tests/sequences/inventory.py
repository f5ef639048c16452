"""What a person could get back with `cp` and git. This imports nothing of outlast, and counts no snapshot."""

import hashlib
import os
import stat
import subprocess
from pathlib import Path

_BLOBS = ("rev-list", "--objects", "--filter=object:type=blob", "--filter-provided-objects")


def state(*folders):
    """Files, links and folders, with their modes, less git's own."""
    found = {}
    for top in folders:
        for parent, inner, files in os.walk(top):
            inner[:] = [name for name in inner if name != ".git"]
            for path in (Path(parent, name) for name in (*inner, *files) if name != ".git"):
                mode = path.lstat().st_mode
                target = os.fsencode(os.readlink(path)) if stat.S_ISLNK(mode) else None  # noqa: PTH115 - as written.
                found[path] = stat.filemode(mode), path.read_bytes() if stat.S_ISREG(mode) else target
    return found


def contents(*folders):
    """A place for each content, by its hash in git: a file, or a branch, head, index or stash of any repository."""
    found = {}
    for top in folders:
        for parent, inner, _ in os.walk(top):
            if ".git" in inner:  # A worktree's are listed with those of its repository.
                inner.remove(".git")
                stashes = _git(parent, "stash", "list", "--format=%H")
                rows = (row.partition(" ") for row in _git(parent, *_BLOBS, "--all", "--indexed-objects", *stashes))
                found |= {digest: f"{name} in the repository {parent}" for digest, _, name in rows}
    for path, (_, content) in state(*folders).items():
        if content is not None:
            found[hashlib.sha1(b"blob %d\0%b" % (len(content), content)).hexdigest()] = str(path)
    return found


def of_worktree(folder):
    """The hashes of what its files, its index and its own branch have, and its head if that is detached."""
    branch = f"--branches=outlast/{folder.name.removeprefix('ses_')[:10]}*"
    own = _git(folder, *_BLOBS, "--single-worktree", "--indexed-objects", "--ignore-missing", "HEAD", branch)
    return {row.partition(" ")[0] for row in own} | contents(folder).keys()


def tracked(folder):
    return {folder / name for name in _git(folder, "ls-files", "-z", separator="\0")}


def _git(folder, *arguments, separator="\n"):
    environment = {"PATH": os.environ["PATH"], "GIT_DIR": f"{folder}/.git"}
    ran = subprocess.run(["git", *arguments], cwd=folder, env=environment, check=True, capture_output=True)
    return list(filter(None, os.fsdecode(ran.stdout).split(separator)))
