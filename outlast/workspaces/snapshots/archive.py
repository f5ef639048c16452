"""One workspace's private git store. These methods block, and raise `OutlastError`."""

import hashlib
import os
import shutil
import subprocess
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from outlast.base.errors import OutlastError, UsageError
from outlast.base.home import Home
from outlast.workspaces.git import Git, GitError, nul_separated
from outlast.workspaces.snapshots import scanning
from outlast.workspaces.snapshots.checkouts import head_of, inner_heads
from outlast.workspaces.snapshots.records import ABSENT, Snapshot, Version, digest_of
from outlast.workspaces.snapshots.versions import read, version_of

_SECONDS = 120
_CHECKSUM_BYTES = 20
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
        self.home = home
        variables = {"GIT_DIR": str(self.folder), "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        self.git = Git(home.path, variables, _SECONDS)

    def snapshot_files(self, paths: Iterable[Path]) -> Snapshot:
        self._create()
        began, files = time.time(), {path: version_of(path, self._keep) for path in paths}
        inner = inner_heads(self.root, (folder for path in files for folder in path.parents))
        return Snapshot(files=files, head=head_of(self.root), inner_heads=inner, began=began, ended=time.time())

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
            with self.locked():
                self.remove_leftovers()
            raise OutlastError(off.read_text()) from None

    def content(self, version: Version) -> bytes:
        try:
            return self.git.run("cat-file", "blob", digest_of(version))
        except GitError:
            raise self.damaged() from None

    def sizes(self, versions: Sequence[Version]) -> list[int]:
        """In bytes."""
        asked = "".join(f"{digest_of(version)}\n" for version in versions).encode()
        try:
            return list(map(int, self.git.line("cat-file", "--batch-check=%(objectsize)", input=asked).splitlines()))
        except (GitError, ValueError):
            raise self.damaged() from None

    def contents(self, versions: Iterable[Version]) -> dict[Version, bytes]:
        """As `content`, in one process. A file that is absent is empty."""
        found, wanted, at = {ABSENT: b""}, list(set(versions) - {ABSENT}), 0
        asked = "".join(f"{digest_of(version)}\n" for version in wanted).encode()
        try:
            output = self.git.run("cat-file", "--batch=%(objectsize)", input=asked)
            for version in wanted:
                start = output.index(b"\n", at) + 1
                at = start + int(output[at:start]) + 1
                found[version] = output[start : at - 1]
        except (GitError, ValueError):
            raise self.damaged() from None
        return found

    def damaged(self) -> UsageError:
        return UsageError(f"The snapshots in {self.folder} are gone or damaged.")

    def keep_only(self, versions: Iterable[Version]) -> None:
        """Drop all else, but for the latest snapshot. No call may be under way in the workspace."""
        hashes = {digest_of(version) for version in versions}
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
        for leftover in (self.folder / "objects/pack").glob("tmp_*"):
            leftover.unlink(missing_ok=True)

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
        began = time.time()
        unseen, permissions, folders = scanning.update_index(git, leave_out=self.home.path)
        return Snapshot(
            tree=self._tree(git),
            unseen=tuple(unseen),
            permissions=permissions,
            head=head_of(self.root),
            inner_heads=inner_heads(self.root, (f"{self.root}/{name}" for name in folders)),
            began=began,
            ended=time.time(),
        )

    def _tree(self, git: Git) -> str:
        """That of the index. It is written anew only if the index has changed, or the tree is no longer at hand."""
        latest = self.folder / "latest"
        with suppress(OSError, ValueError):
            checksum, tree = latest.read_text().split()
            if checksum == self._index_checksum() and (self.folder / "objects" / tree[:2] / tree[2:]).is_file():
                return tree
        tree = git.line("write-tree")
        with suppress(OSError):  # An empty workspace may have no index.
            latest.unlink(missing_ok=True)  # ext4 flushes a file that is written over.
            latest.write_text(f"{self._index_checksum()} {tree}")
        return tree

    def _index_checksum(self) -> str:
        with (self.folder / "index").open("rb") as index:
            index.seek(-_CHECKSUM_BYTES, os.SEEK_END)
            return index.read().hex()

    def _keep(self, path: Path, status: os.stat_result) -> str | None:
        """Its hash, or None if it is too large."""
        if status.st_size > scanning.TOTAL_BYTES:
            return None
        return self.git.line("hash-object", "-w", "--stdin", input=read(path))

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
