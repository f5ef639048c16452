"""A handle on one session."""

from collections.abc import AsyncGenerator, Collection, Mapping

from pydantic import JsonValue

from outlast.base.errors import UsageError
from outlast.clients.sdk import aborting
from outlast.clients.sdk.connection import Connection
from outlast.contracts.settings import Budget
from outlast.contracts.transcript import JsonObject, Message
from outlast.jobs import answers, endings
from outlast.jobs.orders import Order
from outlast.services import (
    atif,
    copying,
    diffing,
    following,
    housekeeping,
    loading,
    merging,
    recapping,
    steering,
    undoing,
)
from outlast.services.checking import checked_clears, checked_globs
from outlast.services.loading import Shell
from outlast.services.views import Export, PendingRequest, Recap, Restored, SessionInfo, Update
from outlast.store import Transaction
from outlast.workers.stack.state import read_state
from outlast.workspaces.snapshots import FileDiff, saved


class Job:
    """Get one from `Outlast.run` or `Outlast.job`. It holds no state: dropping it leaves the job running."""

    def __init__(self, connection: Connection, session_id: str) -> None:
        self.id = session_id
        self._connection = connection
        self._store = connection.store

    @property
    def workflow_url(self) -> str | None:
        """Its page in Temporal's web UI, if the stack has ever run."""
        state = read_state(self._connection.home)
        return f"{state.ui}/namespaces/default/workflows/{self.id}" if state else None

    async def info(self) -> SessionInfo:
        return SessionInfo.of(await self._store.read(lambda tx: tx.sessions.get(self.id)))

    async def messages(self) -> list[Message]:
        return await self._store.read(lambda tx: tx.transcripts.of(self.id))

    async def text(self) -> str:
        """The agent's latest words: its answer, once the job is done."""
        return await self._store.read(endings.last_words, self.id)

    async def result(self) -> JsonValue:
        """The answer of a job that was given a schema, once it is done."""
        if (info := await self.info()).state != "done":
            raise UsageError(f"The job is {info.state}, and has no result. {info.reason}".strip())
        return answers.parse(await self.text())

    async def recap(self) -> Recap:
        """What the latest job changed, how its check went, and what it left undone."""
        return await recapping.recap(self._connection, self.id)

    async def export(self) -> Export:
        def read(tx: Transaction) -> Export:
            return Export(info=SessionInfo.of(tx.sessions.get(self.id)), messages=tuple(tx.transcripts.of(self.id)))

        return await self._store.read(read)

    async def trajectory(self) -> JsonObject:
        """The session with its subagents in ATIF, which Harbor reads."""
        return await self._store.read(atif.trajectory, self.id)

    async def pending(self) -> list[PendingRequest]:
        """Its own requests and those of its subagents."""
        requests = await self._store.read(
            lambda tx: list(map(tx.requests.get, tx.sessions.get(self.id).standing.pending))
        )
        return list(map(PendingRequest.of, requests))

    async def follow(self) -> AsyncGenerator[Update]:
        """The current job from its start, with its subagents. The last update is the session as it ended."""
        if not (await self.info()).has_ended:
            await self._connection.need_stack(self.id)
        async for update in following.follow(self._store, self.id):
            yield update

    async def wait(self) -> SessionInfo:
        """Until it ends, is suspended, or needs a person."""
        async for update in self.follow():
            if isinstance(update, SessionInfo) and update.id == self.id and update.state != "running":
                return update.model_copy(update={"recap": await self.recap()})
        raise AssertionError("A follow ends with the session's last state.")

    async def steer(self, text: str, *, id: str | None = None) -> None:
        """Add to the context before the next model call. The same `id` twice counts once."""
        await steering.say(self._connection, self.id, text, id, "steer")

    async def follow_up(self, text: str, *, id: str | None = None) -> None:
        """Like `steer`, but it waits until the agent would stop."""
        await steering.say(self._connection, self.id, text, id, "follow_up")

    async def send(self, name: str, text: str = "", *, id: str | None = None) -> None:
        """An event, which ends one wait for that name, now or later. The same `id` twice counts once."""
        await steering.send(self._connection, self.id, name, text, id)

    async def suspend(self) -> None:
        """Begin nothing new, here or in any subagent. What is in flight finishes."""
        await steering.suspend(self._connection, self.id)

    async def resume(
        self,
        text: str | None = None,
        *,
        model: str | None = None,
        auto: bool | None = None,
        budget: Budget | None = None,
        reload: bool = False,
        trust: loading.Trust = False,
        environment: Mapping[str, str] | None = None,
        clear: Collection[str] = (),
        unattended: bool | None = None,
        protect: Collection[str] = (),
    ) -> None:
        """Go on. With `reload`, on the configuration, environment and keys as they are now."""
        order = Order(
            model=loading.parse_model(model),
            auto=auto,
            unattended=unattended,
            protect=checked_globs(protect),
            budget=budget or Budget(),
            clears=checked_clears(clear),
        )
        await steering.resume(self._connection, self.id, text, order, Shell.of(environment, trust) if reload else None)

    async def compact(self) -> None:
        """Have the model summarise the context before its next step, or now if the job has ended."""
        await steering.compact(self._connection, self.id)

    async def diff(self) -> list[FileDiff]:
        """What the session and its subagents have changed, less what has been undone.

        It raises if there is nothing to show and a step's changes are not on record. See `diff_gaps`.
        """
        return await diffing.diff(self._connection, self.id)

    async def diff_gaps(self) -> list[str]:
        """What `diff` cannot show, in sentences for a person."""
        return await diffing.gaps_of(self._connection, self.id)

    async def undo(self, *, step: int | None = None, partial: bool = False) -> Restored:
        """Take back the changes of the last prompt, or of `step` and all later ones. The transcript stays."""
        await self._connection.need_files_of(self.id)
        return await undoing.undo(self._connection, self.id, step, partial)

    async def redo(self, *, partial: bool = False) -> Restored:
        """Bring back what the last undo took, exactly as it was then."""
        await self._connection.need_files_of(self.id)
        return await undoing.redo(self._connection, self.id, partial)

    async def fork(self, *, step: int | None = None) -> "Job":
        """A new session with this one's messages, up to and with `step`. The files are not touched."""
        self._connection.refuse_agents()
        await self._connection.need_files_of(self.id)
        return Job(self._connection, await copying.fork(self._connection, self.id, step))

    async def merge(self, *, into: str | None = None, verify: bool = True) -> None:
        """Merge a worktree job into the branch that it began on, or `into`. Without `verify`, no hook can refuse."""
        self._connection.refuse_agents()
        await self._connection.need_files_of(self.id)
        await merging.merge(self._connection, self.id, into, verify)

    async def move(self, to: str | None = None) -> str:
        """Have a job that was given a repo go on on another host, and return its name. A running command is lost."""
        return await steering.move(self._connection, self.id, to)

    async def delete(self, *, force: bool = False) -> None:
        """Remove an ended session and its subagents for good. `force`: even with work that is not merged."""
        await housekeeping.delete(self._connection, self.id, force)
        if reminder := saved.reminder(self._connection.home, self.id):
            self._connection.progress(reminder)

    async def abort(self) -> SessionInfo:
        """End the streams and commands of the whole tree, and return once they have ended."""
        await aborting.abort(self._connection, self.id)
        return await self.info()
