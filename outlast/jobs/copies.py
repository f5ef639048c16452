"""A new session from the messages of another: a fork, or an import."""

from collections.abc import Sequence

from outlast.base.ids import new_id
from outlast.contracts.transcript import (
    AssistantMessage,
    CompactionPart,
    Message,
    Part,
    Span,
    ToolFailed,
    ToolPart,
    UserMessage,
)
from outlast.jobs import control
from outlast.store import Transaction
from outlast.store.records import Context
from outlast.store.session import Session


def create(tx: Transaction, session: Session, messages: Sequence[Message]) -> None:
    """Everything gets a new id, and the steps are counted afresh."""
    control.create(tx, session)
    ids, context, step, prompt_id = {"": ""}, Context(), 0, ""
    for message in messages:
        previous_id, info = next(reversed(ids.values())), message.info
        ids[info.id] = new_id("msg")
        place: dict[str, object] = {"id": ids[info.id], "session_id": session.id, "step": step + 1}
        if isinstance(info, UserMessage):
            prompt_id = ids[info.id]
        else:
            step, place["parent_id"] = step + 1, prompt_id
        tx.transcripts.add_message(info.model_copy(update=place), copy_of=info.id)
        through = next((ids.get(part.through_id) for part in message.parts if isinstance(part, CompactionPart)), None)
        for part in message.parts:
            moved = {"id": new_id("prt"), "session_id": session.id, "message_id": ids[info.id]}
            moved |= {"through_id": through or ""} if isinstance(part, CompactionPart) else {}
            tx.transcripts.add_part(_closed(part).model_copy(update=moved), copy_of=part.id)
        if isinstance(info, AssistantMessage) and info.summary and info.finish and message.text.strip():
            context = Context(summary_id=ids[info.id], summarised_through=through or previous_id)
    tx.sessions.set_notes(session.id, step=step, prompt_id=prompt_id, context=context)
    tx.sessions.announce(session.id)


def _closed(part: Part) -> Part:
    if not (isinstance(part, ToolPart) and part.is_open):
        return part
    error = "This call had not finished when the session was copied. Its outcome is unknown."
    return part.model_copy(update={"state": ToolFailed(input=part.state.input, error=error, time=Span(start=0, end=0))})
