"""Transcripts kept in memory, so that a step reads only what is new. The store alone decides what is in them."""

from collections import OrderedDict

from outlast.store import Store
from outlast.transcript import Message

_SESSIONS_KEPT = 64


class Histories:
    def __init__(self) -> None:
        self._known: OrderedDict[str, list[Message]] = OrderedDict()

    async def before(self, store: Store, session_id: str, reply_id: str) -> list[Message]:
        """The messages that precede a reply. Once its step is claimed, they never change."""
        known = self._known.pop(session_id, [])
        new = await store.read(lambda tx: tx.transcripts.of(session_id, after=known[-1].info.id if known else ""))
        ids = [message.info.id for message in new]
        if reply_id not in ids:  # A stalled attempt, behind what this process has seen.
            return await self.before(store, session_id, reply_id)
        self._known[session_id] = history = known + new[: ids.index(reply_id)]
        while len(self._known) > _SESSIONS_KEPT:
            self._known.popitem(last=False)
        return history
