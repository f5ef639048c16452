"""One workspace's private git store. These methods block, and raise `OutlastError`."""

import hashlib
import os
import shutil
import stat
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from outlast.errors import OutlastError
from outlast.git import Git, GitError, nul_separated
from outlast.home import Home
from outlast.snapshots import scanning
from outlast.snapshots.records import ABSENT, Change, Snapshot, Version

_SECONDS = 120
_CONFIG = """[core]
repositoryformatversion = 0
filemode = true
looseCompression = 1
quotePath = false
fsync = loose-object
fsyncMethod = batch
[gc]
auto = 0
"""
# The bytes are kept as they are, whatever the project's own attributes say.
_ATTRIBUTES = "* -text -filter -ident -working-tree-encoding !diff\n"


class Archive:
    def __init__(self, home: Home, root: Path) -> None:
        self.root = root
        self.folder = home.folder("snapshots") / hashlib.sha256(os.fsencode(root)).hexdigest()[:16]
        self._home = home
        variables = {"GIT_DIR": str(self.folder), "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        self.git = Git(home.path, variables, _SECONDS)

    def snapshot_files(self, paths: Iterable[Path]) -> Snapshot:
        self._create()
        return Snapshot(files={path: self._keep(path) for path in paths})

    def snapshot(self) -> Snapshot:
        self._create()
        off = self.folder / "off"
        if off.exists():
            raise OutlastError(off.read_text())
        try:
            with self.locked():
                try:
                    return self._scan()
                except GitError:  # The index only saves time, and a crash may have damaged it.
                    (self.folder / "index").unlink(missing_ok=True)
                    return self._scan()
        except (scanning.TooLarge, subprocess.TimeoutExpired) as error:
            cause = error if isinstance(error, scanning.TooLarge) else f"reading it takes over {_SECONDS} s"
            off.write_text(f"Snapshots of {self.root} are off: {cause}. `outlast gc` lets them try again.")
            self.remove_leftovers()
            raise OutlastError(off.read_text()) from None

    def changes(self, before: Snapshot, after: Snapshot) -> list[Change]:
        if not before.tree:
            pairs = ((path, version, after.files[path]) for path, version in before.files.items())
            return [Change(path=path, before=old, after=new) for path, old, new in pairs if old != new or old is None]
        if before.tree == after.tree:
            return []
        fields = self.git.fields("diff-tree", "-r", "-z", "--no-renames", before.tree, after.tree)
        found = []
        for header, name in zip(fields[::2], fields[1::2], strict=True):
            old_mode, new_mode, old, new, _ = header[1:].split()
            versions = _seen(before, name, old_mode, old), _seen(after, name, new_mode, new)
            found.append(Change(path=self.root / name, before=versions[0], after=versions[1]))
        return found

    def content(self, version: Version) -> bytes:
        return self.git.run("cat-file", "blob", version.split()[1])

    def keep_only(self, versions: Iterable[Version]) -> None:
        """Drop all else, but for the latest snapshot. No call may be under way in the workspace."""
        hashes = {version.split()[1] for version in versions}
        with self.locked():
            present = self.git.line("cat-file", "--batch-check", input="".join(f"{item}\n" for item in hashes).encode())
            names = [line.split()[0] for line in present.splitlines() if " blob " in line]
            tree = self.git.line("mktree", "-z", input=nul_separated([f"100644 blob {name}\t{name}" for name in names]))
            self.git.run("update-ref", "refs/live", tree)
            self.remove_leftovers()
            (self.folder / "off").unlink(missing_ok=True)
            # The grace is for a job that has begun just now.
            Git(self.folder, self.git.variables).run("gc", "--quiet", "--prune=1.hour.ago")

    def remove_leftovers(self) -> None:
        for leftover in (self.folder / "objects").glob("tmp_objdir*"):
            shutil.rmtree(leftover, ignore_errors=True)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The lock dies with its owner, so git's own lock file, found under it, is a dead one's."""
        try:
            with FileLock(self.folder / "turn").acquire(timeout=2 * _SECONDS, poll_interval=0.01):
                (self.folder / "index.lock").unlink(missing_ok=True)
                yield
        except Timeout:
            raise OutlastError(f"Another process has held {self.folder} for too long.") from None

    def _scan(self) -> Snapshot:
        git = Git(self.root, self.git.variables, _SECONDS).having(GIT_WORK_TREE=self.root)
        unseen = scanning.update_index(git, leave_out=self._home.path)
        return Snapshot(tree=git.line("write-tree"), unseen=tuple(unseen))

    def _keep(self, path: Path) -> Version | None:
        if (mode := mode_of(path)) in (None, ABSENT):
            return mode
        return f"{mode} {self.git.line('hash-object', '-w', '--stdin', input=read(path))}"

    def _create(self) -> None:
        if not (self.folder / "HEAD").exists():
            for name in ("objects", "refs", "info"):
                (self.folder / name).mkdir(parents=True, exist_ok=True)
            with self.locked():
                if not (self.folder / "HEAD").exists():
                    (self.folder / "config").write_text(_CONFIG)
                    (self.folder / "info/attributes").write_text(_ATTRIBUTES)
                    (self.folder / "HEAD.new").write_text("ref: refs/heads/none\n")
                    (self.folder / "HEAD.new").rename(self.folder / "HEAD")


def mode_of(path: Path) -> str | None:
    """None for what cannot be kept. A folder is no file."""
    with suppress(FileNotFoundError, NotADirectoryError):
        status = path.lstat()
        if not stat.S_ISDIR(status.st_mode):
            executable = "100755" if status.st_mode & stat.S_IXUSR else "100644"
            return None if not scanning.can_keep(path, status) else "120000" if path.is_symlink() else executable
    return ABSENT


def read(path: Path) -> bytes:
    return os.fsencode(os.readlink(path)) if path.is_symlink() else path.read_bytes()  # noqa: PTH115 - it must stay as written.


def _seen(snapshot: Snapshot, name: str, mode: str, digest: str) -> Version | None:
    """That a file is not in a tree proves its absence only where the snapshot looked."""
    if int(mode):
        return f"{mode} {digest}"
    hidden = any(name == item or (item.endswith("/") and name.startswith(item)) for item in snapshot.unseen)
    return None if hidden else ABSENT
