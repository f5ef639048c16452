"""What outlast asks of a forge, for one repository. No method retries or waits: the caller sleeps, and asks again."""

from typing import Literal, Protocol

from outlast.base.errors import OutlastError, UsageError
from outlast.contracts.record import Record


class ForgeDown(OutlastError):
    """It is unreachable, failing, or limiting our rate. A write may have taken effect all the same."""

    def __init__(self, message: str, seconds: float | None = None) -> None:
        super().__init__(message)
        self.seconds = seconds
        """How long it has told us to stay away."""


class ForgeRefused(UsageError):
    """Asking again will not help. The message names the cause and its remedy."""


class NoAccess(ForgeRefused):
    """The token is wrong, has run out, or lacks a right."""


class Access(Record):
    login: str
    """Whose token it is. Empty for an app's, which may not ask."""
    default_branch: str
    clone_url: str
    """Over HTTP."""


class Issue(Record):
    number: int
    title: str
    body: str
    url: str
    author: str
    is_open: bool
    is_pull: bool = False


class Pull(Record):
    number: int
    url: str
    state: Literal["open", "closed", "merged"]
    head: str
    base: str
    """The name of the branch that it is to be merged into."""
    base_tip: str = ""
    """Where the base is now, as long as the pull request is open."""
    has_conflict: bool | None = None
    """None while the forge has yet to find out. Gitea says True for those moments too, so let git confirm it."""


class Check(Record):
    name: str
    state: Literal["pending", "passed", "failed"]
    """One that was skipped or is neutral has passed."""
    summary: str = ""
    url: str = ""
    log_id: str = ""
    """For `log` alone."""


class Comment(Record):
    id: str
    """Unique among all kinds."""
    author: str
    body: str
    created: float
    kind: Literal["comment", "line", "approval", "changes"]
    """The last two are a review's verdict, unless that was dismissed. A review with neither is a comment."""
    commit: str = ""
    """The one that was reviewed."""
    path: str = ""
    line: int | None = None
    hunk: str = ""
    thread: str = ""
    """For `comment` alone. If it is empty, an answer goes into the conversation."""


class Forge(Protocol):
    async def access(self) -> Access:
        """Raises `NoAccess` unless the token can read issues, push, and open pull requests, as far as can be told."""

    async def may_write(self, login: str) -> bool: ...

    async def issue(self, number: int) -> Issue: ...

    async def labelled(self, label: str) -> list[Issue]:
        """The open ones, oldest first, without pull requests. A label that the repository lacks is refused."""

    async def find_pull(self, branch: str) -> Pull | None:
        """The latest one from this branch of the repository itself, in any state."""

    async def open_pull(self, branch: str, base: str, title: str, body: str) -> Pull:
        """If the branch has an open one already, that is returned."""

    async def pull(self, number: int) -> Pull: ...

    async def checks(self, commit: str) -> list[Check]:
        """The latest of each name. Where several workflows or apps use one name, the worst of theirs."""

    async def log(self, check: Check) -> str:
        """Its end, or whatever else the forge tells of the failure. No other service is asked for it."""

    async def comments(self, number: int) -> list[Comment]:
        """The conversation of an issue or a pull request, oldest first."""

    async def reviews(self, number: int) -> list[Comment]:
        """Those that have been submitted, and their comments on lines, oldest first."""

    async def comment(self, number: int, text: str, answers: Comment | None = None) -> None:
        """In the thread of the comment that it answers, where the forge allows that."""

    async def merge(self, number: int, commit: str) -> None:
        """Only if that is still its head, and by a method that the repository allows. Doing it again is no error.

        Gitea answers alike while it looks for a conflict and when it has found one. Both raise `ForgeDown`, so look at
        the pull request before asking again.
        """

    async def record_merge(self, number: int, commit: str) -> None:
        """In place of `merge`, if the base has all the work of that head. The pull request then counts as merged."""
