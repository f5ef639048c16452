"""A repository and a worktree of it, with no stack: the shell plays both the job and the person."""

import os
import subprocess

import pytest

from outlast.base.home import Home
from outlast.contracts.workspace import Workspace
from outlast.workspaces.worktrees import making, merging
from outlast.workspaces.worktrees.checkout import Checkout
from outlast.workspaces.worktrees.hooks import Hooks
from outlast.workspaces.worktrees.removing import remove
from outlast.workspaces.worktrees.surveying import Copies

SESSION = "ses_0123456789abcdef"
BRANCH = "outlast/0123456789"
_CONFIG = """
[user]
name = Test
email = test@example.com
[init]
defaultBranch = main
templateDir =
[protocol "file"]
allow = always
"""


def sample(cases):
    """Every other case needs --slow, since each runs git some hundred times."""
    return [pytest.param(case, marks=[pytest.mark.slow] * (number % 2)) for number, case in enumerate(cases)]


class Trees:
    def __init__(self, folder, monkeypatch):
        (folder / ".gitconfig").write_text(_CONFIG)
        monkeypatch.setenv("HOME", str(folder))
        self.root, self.project, self.home = folder, folder / "project", Home.open(folder / "home")
        self.project.mkdir()
        self.person("git init -q; echo one >f; echo out/ >.gitignore; git add .; git commit -qm Begin")

    def person(self, line, cwd=None):
        environment = {name: os.environ[name] for name in ("PATH", "HOME")}
        ran = subprocess.run(["sh", "-ec", line], cwd=cwd or self.project, env=environment, capture_output=True)
        assert ran.returncode == 0, ran.stderr
        return os.fsdecode(ran.stdout).strip()

    def job(self, line):
        return self.person(line, self.checkout.folder)

    def hook(self, name, script):
        path = self.project / ".git/hooks" / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)

    def add_submodule(self):
        self.person("git init -q ../lib; cd ../lib; echo v1 >code; echo '*.log' >.gitignore; git add .")
        self.person("git -C ../lib commit -qm Lib; git submodule add -q ../lib lib; git commit -qm Lib")

    def start(self, line=":", *, uncommitted=False):
        planned, workspace = making.plan(self.home, SESSION, Workspace.at(self.project, self.root))
        self.worktree, warnings = making.create(self.home, planned, workspace, Hooks(), uncommitted=uncommitted)
        self.checkout = Checkout.of(self.worktree, workspace)
        self.job(line)
        return " ".join(warnings)

    def land(self, into=None, *, verify=True, running=None):
        return merging.into_branch(self.checkout, self.worktree, "Work", running or Hooks(), into, verify=verify)

    def merge(self, into=None, *, as_subagent=False):
        """Returns what is said."""
        landing = merging.into_files(self.checkout, self.worktree, "Work") if as_subagent else self.land(into)
        notes = merging.deliver_rest(self.checkout, self.worktree, landing)
        return " ".join([*notes, self.remove(Copies(landing.work))])

    def remove(self, *copies, force=False):
        return " ".join(remove(self.home, self.checkout, *copies, force=force))

    def state(self):
        """All that a person could notice of their checkout."""
        return self.person(
            "git rev-parse HEAD; git status; git ls-files -s; ls .git | grep -e MERGE -e lock || :; "
            "find . -name .git -prune -o -type f -exec cksum {} + | sort"
        )

    def has(self, word):
        """Whether a file, an index, or a commit that a ref leads to, holds this word."""
        return bool(
            self.person(
                f"grep -rl --exclude-dir=.git {word} . || :; for repository in $(find . -name .git); do "
                f"(cd $(dirname $repository); git log --all --format=%h -m -S{word}; git grep --cached {word}) || :; "
                "done",
                self.root,
            )
        )
