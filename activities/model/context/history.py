"""The messages of a request, kept in memory so that a step reads only what is new. The store decides what they are."""

from dataclasses import dataclass

from outlast.activities.model.context.shortening import pruned
from outlast.contracts.transcript import Message, ModelRef, TextPart, UserMessage
from outlast.store import Transaction
from outlast.store.session import Session


@dataclass(frozen=True)
class History:
    """The summary, if any, and what follows it up to a reply. Once its step is claimed, they never change."""

    summary_id: str
    last_id: str
    pruned_through: str = ""
    messages: tuple[Message, ...] = ()


def before(tx: Transaction, session: Session, reply_id: str, known: History | None) -> History:
    """`known` must be of a transaction that has committed."""
    context = session.notes.context
    if known is None or known.summary_id != context.summary_id:
        known = History(context.summary_id, context.summarised_through)
    new = tx.transcripts.of(session.id, after=known.last_id)
    ids = [message.info.id for message in new]
    if reply_id not in ids:  # A stalled attempt, behind what this process has seen.
        assert known.messages
        return before(tx, session, reply_id, None)
    messages, last_id = list(known.messages), known.last_id
    for message in new[: ids.index(reply_id)]:
        last_id = message.info.id
        if last_id == context.summary_id:
            messages.insert(0, _as_input(message, session.model))
        elif not message.is_summary:
            messages.append(message)
    if known.pruned_through != context.pruned_through:
        messages = pruned(messages, context.pruned_through)
    return History(context.summary_id, last_id, context.pruned_through, tuple(messages))


def _as_input(summary: Message, model: ModelRef) -> Message:
    info = summary.info
    said = UserMessage(id=info.id, session_id=info.session_id, time=info.time, agent=info.agent, model=model)
    return Message(info=said, parts=tuple(part for part in summary.parts if isinstance(part, TextPart)))
