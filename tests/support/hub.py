"""A repository on a forge, and what its people do there. The same on Gitea and on the stand-in for GitHub."""

import os
import subprocess
import tempfile
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path

from outlast.forges import locating
from tests.support.cases import first_of

USERS = ("owner", "bot", "reader", "stranger")
"""`bot` may write, `reader` is a collaborator who may only read, and `stranger` sees it because it is public."""


@dataclass(frozen=True)
class Said:
    author: str
    body: str


@dataclass(frozen=True)
class PullSeen:
    number: int
    state: str
    """open, closed or merged."""
    branch: str
    base: str
    title: str
    body: str
    author: str


def git(folder, *arguments, by="owner"):
    """With nothing of the settings of whoever runs the tests."""
    environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1", "GIT_TERMINAL_PROMPT": "0"}
    for role in ("AUTHOR", "COMMITTER"):
        environment |= {f"GIT_{role}_NAME": by, f"GIT_{role}_EMAIL": f"{by}@example.org"}
    done = subprocess.run(["git", *arguments], cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


class Hub(ABC):
    """It begins with a README.md on `main`. Every method blocks."""

    repository: locating.Repository
    token_variable: str

    @property
    def clone_url(self):
        return f"{self.repository.site}/{self.repository.owner}/{self.repository.name}.git"

    def url_for(self, user):
        """`clone_url` with their token in it."""
        return self.clone_url.replace("://", f"://{user}:{self.token(user)}@")

    def environment(self, user="bot"):
        return {self.token_variable: self.token(user)}

    def connect(self, user="bot"):
        return locating.connect(self.repository, self.token(user))

    def push(self, branch, files, by="owner", message="A change"):
        """One commit on top of the branch, or of `main` if it is new. Returns the commit."""
        with tempfile.TemporaryDirectory() as folder:
            git(folder, "clone", "--quiet", self.url_for(by), ".")
            git(folder, "switch", *([] if git(folder, "branch", "-rl", f"origin/{branch}") else ["-c"]), branch)
            for name, text in files.items():
                Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
                Path(folder, name).write_text(text)
            git(folder, "add", "--all")
            git(folder, "commit", "--message", message, by=by)
            git(folder, "push", "origin", branch)
            return git(folder, "rev-parse", "HEAD")

    def tip(self, branch):
        """Empty if there is no such branch."""
        return git("/", "ls-remote", self.url_for("owner"), f"refs/heads/{branch}").partition("\t")[0]

    @abstractmethod
    def token(self, user): ...

    @abstractmethod
    def open_issue(self, title, body="", labels=(), by="owner"):
        """Returns its number. A label is made when it is first used."""

    @abstractmethod
    def label(self, number, *labels):
        """From now on it has only these."""

    @abstractmethod
    def close_issue(self, number): ...

    @abstractmethod
    def say(self, number, text, by="owner"): ...

    @abstractmethod
    def review(self, number, verdict, body="", lines=(), by="owner"):
        """Of the head. The verdict is approval, changes, comment or pending; a line is (path, number, text).

        Returns what `dismiss` takes.
        """

    @abstractmethod
    def dismiss(self, number, review): ...

    @abstractmethod
    def set_check(self, commit, name, state, log=""):
        """The state is pending, passed or failed."""

    @abstractmethod
    def fail_in_actions(self, branch, log):
        """Pushes a workflow to the branch, whose one job fails with this log. Returns the commit."""

    @abstractmethod
    def merge(self, number): ...

    @abstractmethod
    def close(self, number): ...

    @abstractmethod
    def pulls(self) -> list[PullSeen]:
        """In any state, oldest first."""

    @abstractmethod
    def all_comments(self, number) -> list[Said]:
        """The conversation, and then the comments on lines. Not the reviews' own texts."""

    @abstractmethod
    def allow_merges(self, *methods):
        """Only these, of merge, squash and rebase."""

    @abstractmethod
    def require_approval(self):
        """No pull request is merged into `main` without one."""

    @abstractmethod
    def rename(self, name):
        """`repository` follows it."""

    @abstractmethod
    def down(self):
        """Nothing listens on its port until `up`."""

    @abstractmethod
    def up(self): ...


def usually_only_on(kind):
    """A test for each kind of forge, of which the other needs `--slow`."""
    return first_of("hub", [kind, *{"gitea", "github"} - {kind}], indirect=True)
