"""What an outlast playbook can use without an import. A call that fails raises RuntimeError."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import Any, TypeVar, overload

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

args: dict[str, str]
"""The values of `--arg NAME=VALUE`."""

class Job:
    id: str
    text: str
    """Its last message."""
    result: Any
    """That message as JSON, if the job has a schema."""
    files: list[str]
    """Those that it changed."""
    cost: float

class Ran:
    output: str
    code: int

async def agent(
    prompt: str,
    *,
    agent: str | None = None,
    model: str | None = None,
    until: str | None = None,
    schema: dict[str, Any] | None = None,
    worktree: bool = False,
    title: str | None = None,
    key: str | None = None,
) -> Job:
    """Run a whole job. `until` is a command that must pass. With `worktree`, it works apart until `land`.

    A call is known by its arguments, or by `key` if it has one. One that has succeeded is never run again.
    """

async def tell(job: Job, prompt: str, *, key: str | None = None) -> Job:
    """Continue that job, with its context."""

async def play(name: str, args: dict[str, str], *, branch: str | None = None, title: str | None = None) -> Job:
    """Run a playbook that comes with outlast. With `branch`, in a worktree for a pull request."""

async def each(
    items: Iterable[_Item], function: Callable[[_Item], Awaitable[_Result]], *, limit: int = 8
) -> list[_Result]:
    """Call `function` for every item, `limit` at a time. A failure stops no other item, and is raised at the end."""

async def sh(command: str, *, job: Job | None = None, timeout: float = 3600, key: str | None = None) -> Ran:
    """Run a command in the playbook's files, or that job's, for `timeout` seconds at most. Any code is a result."""

async def land(job: Job, *, check: str | None = None, message: str | None = None) -> None:
    """Bring a worktree job's work into the playbook's files, if `check` passes on the two together.

    A conflict or a failed check goes back to the job, three times at most. `message` is the subject of its commit,
    in place of the job's title.
    """

async def discard(job: Job) -> None:
    """Give up a worktree job's work."""

async def diff(job: Job) -> str:
    """What that job has changed, as a patch."""

async def ask(question: str, options: Sequence[str] = (), *, key: str | None = None) -> str:
    """Wait for a person's answer. It need not be one of the options."""

async def suspend(reason: str) -> None:
    """Stop the playbook until a person resumes it."""

async def sleep(seconds: float) -> None:
    """This and the next two cost nothing while they wait, even for months."""

@overload
async def wait_for(event: str) -> str:
    """The text of the next event of that name, from `outlast send`. One that came earlier counts."""

@overload
async def wait_for(event: str, *, timeout: float | None) -> str | None:
    """None after `timeout` seconds."""

async def wait_until(command: str, *, every: float | None = None, timeout: float | None = None) -> Ran:
    """Run a command `every` so many seconds, until it exits with 0 or `timeout` has passed. Gives its last run."""

def phase(name: str) -> None:
    """Name the part of the work that begins here, for whoever watches."""

def quote(text: str) -> str:
    """Make text safe as one word of a command."""
