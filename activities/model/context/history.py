"""The messages of a request, kept in memory so that a step reads only what is new. The store decides what they are."""

from collections import OrderedDict
from dataclasses import dataclass, field

from outlast.activities.model.context.shortening import pruned
from outlast.store import Store
from outlast.store.records import Session
from outlast.transcript import Message, ModelRef, TextPart, UserMessage

_SESSIONS_KEPT = 256


@dataclass
class _Known:
    summary_id: str
    last_id: str
    pruned_through: str = ""
    messages: list[Message] = field(default_factory=list)


class Histories:
    def __init__(self) -> None:
        self._known: OrderedDict[str, _Known] = OrderedDict()

    async def before(self, store: Store, session: Session, reply_id: str) -> list[Message]:
        """The summary, if any, and what follows it up to a reply. Once its step is claimed, they never change."""
        context = session.context
        known = self._known.pop(session.id, None)
        if known is None or known.summary_id != context.summary_id:
            known = _Known(context.summary_id, context.summarised_through)
        new = await store.read(lambda tx: tx.transcripts.of(session.id, after=known.last_id))
        ids = [message.info.id for message in new]
        if reply_id not in ids:  # A stalled attempt, behind what this process has seen.
            assert known.messages
            return await self.before(store, session, reply_id)
        for message in new[: ids.index(reply_id)]:
            known.last_id = message.info.id
            if message.info.id == context.summary_id:
                known.messages.insert(0, _as_input(message, session.model))
            elif not message.is_summary:
                known.messages.append(message)
        if known.pruned_through != context.pruned_through:
            known.messages, known.pruned_through = (
                pruned(known.messages, context.pruned_through),
                context.pruned_through,
            )
        self._known[session.id] = known
        while len(self._known) > _SESSIONS_KEPT:
            self._known.popitem(last=False)
        return list(known.messages)


def _as_input(summary: Message, model: ModelRef) -> Message:
    info = summary.info
    said = UserMessage(id=info.id, session_id=info.session_id, time=info.time, agent=info.agent, model=model)
    return Message(info=said, parts=tuple(part for part in summary.parts if isinstance(part, TextPart)))
