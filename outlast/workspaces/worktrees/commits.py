"""Reading a repository's state, and turning its files into commits."""

import os
import re
import shutil
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice, takewhile
from pathlib import Path

from outlast.workspaces.git import Git, GitError, nul_separated
from outlast.workspaces.worktrees.checkout import Checkout

GITLINK = "160000"
BORROWED = "outlast@localhost Uncommitted work"
"""The author and subject of a commit that is only a copy of someone's files."""

WRAPPED_UP = "outlast: the job's files"
_OURSELVES = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in (("NAME", "outlast"), ("EMAIL", "outlast@localhost"))
}
_OPERATIONS = {
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "sequencer": "cherry-pick",
}


@dataclass(frozen=True)
class Difference:
    """Each side is a mode and a hash, or empty where there is no file."""

    old: str
    new: str


def resolve(git: Git, name: str) -> str:
    """Empty if there is no such commit."""
    return git.line("rev-parse", "--quiet", "--verify", f"{name}^{{commit}}", accept=(0, 1))


def tree_of(git: Git, commit: str) -> str:
    return git.line("rev-parse", f"{commit}^{{tree}}")


def git_folder(git: Git) -> Path:
    return Path(git.line("rev-parse", "--absolute-git-dir"))


def current_branch(git: Git) -> str:
    """Empty on a detached head."""
    return git.line("symbolic-ref", "--quiet", "HEAD", accept=(0, 1)).removeprefix("refs/heads/")


def checkouts_of(git: Git, branch: str) -> list[Path]:
    records = "\0".join(git.fields("worktree", "list", "--porcelain", "-z")).split("\0\0")
    found = (record.split("\0") for record in records)
    return [Path(fields[0].removeprefix("worktree ")) for fields in found if f"branch refs/heads/{branch}" in fields]


def contains(git: Git, commit: str, ancestor: str) -> bool:
    return not git.line("rev-list", "--max-count=1", ancestor, f"^{commit}", "--")


def operation(git: Git) -> str:
    """What git has been left in the middle of, if anything."""
    folder = git_folder(git)
    return next((name for file, name in _OPERATIONS.items() if (folder / file).exists()), "")


def entries(git: Git, tree: str) -> dict[str, str]:
    rows = (row.split("\t", 1) for row in git.fields("ls-tree", "-r", "-z", tree))
    return {name: " ".join(about.split()[::2]) for about, name in rows}


def submodules(git: Git, tree: str) -> dict[str, str]:
    return {name: entry.split()[1] for name, entry in entries(git, tree).items() if entry.startswith(GITLINK)}


def differences(git: Git, old: str, new: str) -> dict[str, Difference]:
    fields = git.fields("diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", old, new)
    found = {}
    for header, name in zip(fields[::2], fields[1::2], strict=True):
        old_mode, new_mode, before, after, _ = header[1:].split()
        found[name] = Difference(
            f"{old_mode} {before}" * bool(int(old_mode)), f"{new_mode} {after}" * bool(int(new_mode))
        )
    return found


def reflog(git: Git, ref: str) -> list[tuple[str, str]]:
    """Each commit with the reason for the move to it, latest first."""
    rows = git.line("log", "--walk-reflogs", "--no-show-signature", "--format=%H %gs", ref, "--", accept=(0, 128))
    return [(commit, why) for commit, _, why in (row.partition(" ") for row in rows.splitlines())]


def visited(git: Git) -> list[str]:
    """Where this checkout has had its head, latest first. A move of its branch from another checkout is missing."""
    return list(dict.fromkeys(commit for commit, _ in reflog(git, "HEAD")))


def left_detached(git: Git) -> list[str]:
    """Where the head was each time that a checkout took it away from no branch."""
    moves = (re.match(r"checkout: moving from ([0-9a-f]{40,64}) ", why) for _, why in reflog(git, "HEAD"))
    return [move[1] for move in moves if move and resolve(git, move[1])]


def wrap_ups(git: Git, checkout: Checkout) -> set[str]:
    """The commits that `commit_work` made. They hold nothing but what the files did."""
    return {commit for commit, why in reflog(git, checkout.ref) if why.startswith(WRAPPED_UP)}


@contextmanager
def spare_index(git: Git) -> Iterator[Git]:
    with tempfile.TemporaryDirectory() as scratch:
        yield git.having(GIT_INDEX_FILE=Path(scratch, "index"))


def files_tree(git: Git, leave_out: Collection[str] = ()) -> str:
    """The files as they are, but for ignored ones and repositories inside. The index is not touched."""
    with spare_index(git) as spare:
        with suppress(FileNotFoundError):
            shutil.copy2(git_folder(git) / "index", spare.variables["GIT_INDEX_FILE"])
        _look_at_everything(spare)
        staged = spare.line("write-tree") if leave_out else ""
        spare.run("add", "--update")
        others = spare.fields("ls-files", "-z", "--others", "--exclude-standard")
        if new := [name for name in others if not name.endswith("/") and name not in leave_out]:
            spare.run("update-index", "--add", "--replace", "-z", "--stdin", input=nul_separated(new))
        if leave_out:
            changed = differences(spare, staged, spare.line("write-tree")).items()
            rows = [f"{item.old}\t{name}" for name, item in changed if name in leave_out and item.old]
            spare.run("update-index", "-z", "--index-info", input=nul_separated(rows))
        return spare.line("write-tree")


def _look_at_everything(git: Git) -> None:
    """git overlooks edits to a file with one of these flags. One that a sparse checkout left out is not deleted."""
    rows = [(row[0], row[2:]) for row in git.fields("ls-files", "-v", "-z")]
    assumed = [name for flag, name in rows if flag.islower()]
    skipped = [name for flag, name in rows if flag in "Ss" and os.path.lexists(git.directory / name)]
    for option, names in (("--no-assume-unchanged", assumed), ("--no-skip-worktree", skipped)):
        if names:
            git.run("update-index", option, "-z", "--stdin", input=nul_separated(names))


def filtered_out(git: Git, files: str, names: Collection[str]) -> list[str]:
    """Those with content that a clean filter keeps out of their tree `files`, such as a notebook's outputs."""
    keys = git.fields("config", "-z", "--name-only", "--get-regexp", r"^filter\..*\.(clean|process)$", accept=(0, 1))
    # That of LFS drops nothing, and to try it could mean a download.
    if not (drivers := {key.removeprefix("filter.").rpartition(".")[0] for key in keys} - {"lfs"}):
        return []
    rows = os.fsdecode(git.run("check-attr", "-z", "--stdin", "filter", input=nul_separated(list(names)))).split("\0")
    known, found = entries(git, files), []
    for name, driver in zip(rows[::3], rows[2::3], strict=False):
        if driver in drivers and known.get(name, "").startswith("100") and (git.directory / name).is_file():
            forms = (git.run("cat-file", how, f"{files}:{name}") for how in ("blob", "--filters"))
            found += [name] * ((git.directory / name).read_bytes() not in forms)
    return found


def only_staged(git: Git, files: str) -> list[str]:
    """The files whose staged content is neither in the last commit nor in the tree `files`.

    An index that is merely behind does not count. A crash leaves one, and so does a commit from another checkout.
    """
    staged = _staged_since(git, "HEAD")
    changed = differences(git, git.line("write-tree"), files) if staged else {}
    names = {name for name in staged if name in changed and not changed[name].old.startswith(GITLINK)}
    for earlier in visited(git)[:2] if names else ():
        if contains(git, "HEAD", earlier):
            names.intersection_update(_staged_since(git, earlier))
    return sorted(names)


def _staged_since(git: Git, commit: str) -> list[str]:
    return git.fields(
        "diff-index", "--cached", "-z", "--name-only", "--diff-filter=AMT", "--ita-invisible-in-index", commit, "--"
    )


def borrow(git: Git, tree: str, parent: str) -> str:
    """A commit for our own use."""
    parents = ["-p", parent] if parent else []
    return git.having(**_OURSELVES).line("commit-tree", "--no-gpg-sign", tree, *parents, input=b"Uncommitted work")


def commit_tree(git: Git, tree: str, parents: Collection[str], message: str, *options: str) -> str:
    """In the person's name if git has one."""
    signed = git if git.run("config", "user.email", accept=(0, 1)) else git.having(**_OURSELVES)
    return signed.line("commit-tree", *options, tree, *(f"-p{parent}" for parent in parents), input=message.encode())


def merged(git: Git, ours: str, theirs: str, base: str = "") -> tuple[str, list[str]]:
    """The tree and the files that conflict. With a `base`, the two may be trees, and their history is not asked."""
    if base:
        ours, theirs = (borrow(git, tree_of(git, side), base) for side in (ours, theirs))
    if not (fields := git.fields("merge-tree", "--write-tree", "-z", "--name-only", ours, theirs, accept=(0, 1))):
        raise GitError(f"git cannot merge {theirs} into {ours}.")
    tree, *rest = fields
    if not rest:  # Only a merge with conflicts has messages, which follow its files and an empty field.
        return tree, []
    end = rest.index("")
    return tree, rest[:end] or _named_in_conflicts(rest[end + 1 :]) or ["."]


def _named_in_conflicts(messages: list[str]) -> list[str]:
    """A conflict need not be in any file: one side may add to a folder that the other has split in two."""
    names, fields = set[str](), iter(messages)
    for count in takewhile(str.isdecimal, fields):
        *paths, kind, _ = islice(fields, int(count) + 2)
        names.update(paths if kind.startswith("CONFLICT") else ())
    return sorted(names)


def marked(git: Git, old: str, new: str) -> list[str]:
    """The files that have gained the markers that `merged` leaves."""
    marker = "^(<{7}|>{7}) [0-9a-f]{40}"
    return git.fields("diff-tree", "-r", "-z", "--name-only", "--diff-filter=AM", f"-G{marker}", old, new)


def kept_prefix(checkout: Checkout) -> str:
    return checkout.branch.replace("outlast/", "outlast-kept/", 1)


def kept_branches(git: Git, checkouts: Collection[Checkout]) -> list[str]:
    prefixes = {kept_prefix(checkout) for checkout in checkouts}
    pattern = f"refs/heads/{os.path.commonpath(list(prefixes))}/"  # One job of a map must not list those of all.
    names = git.line("for-each-ref", "--format=%(refname:lstrip=2)", pattern).split()
    return [name for name in names if name.rpartition("/")[0] in prefixes]


def keep(git: Git, checkout: Checkout, commit: str, why: str) -> None:
    """On a branch that outlast never removes."""
    git.run("update-ref", f"refs/heads/{kept_prefix(checkout)}/{why}-{commit[:8]}", commit)


def keep_staged(git: Git, checkout: Checkout) -> None:
    tree = git.line("write-tree")
    ref = f"refs/heads/{kept_prefix(checkout)}/staged-{tree[:8]}"
    if not resolve(git, ref):
        git.run("update-ref", ref, commit_tree(git, tree, ["HEAD"], "Staged, and changed again since"))


def move_branch(git: Git, checkout: Checkout, new: str, old: str) -> None:
    git.run("update-ref", "--create-reflog", "-m", WRAPPED_UP, checkout.ref, new, old)
