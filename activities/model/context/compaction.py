"""The transactions that move a session's context on."""

import re

from outlast.activities.model.context import carrying
from outlast.activities.model.exchange import CHARACTERS_A_TOKEN
from outlast.activities.model.step import OpenStep
from outlast.base.home import Home
from outlast.base.ids import now_ms
from outlast.contracts.transcript import AssistantMessage, CompactionPart, Span, TextPart, Tokens
from outlast.jobs.scope import Scope
from outlast.store import Transaction
from outlast.store.session import Session

_MOST_OVERFLOWS_RUNNING = 3
_BELOW_AN_OVERFLOW = 0.75
_LEAST_SHARE = 0.1
_IN_TOKENS = re.compile("token|n_ctx")
_COUNT = re.compile(r"(?<![\w.-])[1-9]\d{0,2}(?:,?\d{3}){1,2}(?![\w-])")
_MOST_DENSITY = 4
# The share of the summary's own request that earlier requests may take up.
_SHARE_FOR_REQUESTS = 0.5
_PREFACE = "The earlier part of this session was replaced by this handover, to make room. Go on from it."


def prune(tx: Transaction, session_id: str, through: str) -> None:
    # Instructions that came with a file's text have gone with it, so the next read brings them again.
    context = tx.sessions.get(session_id).notes.context.but(pruned_through=through)
    tx.sessions.set_notes(session_id, context=context, instructions_seen=())


def adopt_summary(tx: Transaction, home: Home, step: OpenStep, reply: AssistantMessage, summary: str) -> None:
    session, through = tx.sessions.get(reply.session_id), step.note.summarises_through
    room = int(step.note.input_tokens * _SHARE_FOR_REQUESTS) * CHARACTERS_A_TOKEN
    sections = [_PREFACE, summary.strip()]
    if requests := _requests(tx, session, through, room):
        sections += ["# What you were asked, word for word, the latest last", *requests]
    skills = carrying.skill_calls(tx, session, through)
    sections += carrying.sections(tx, home, Scope.of(tx, session.id), skills, step.note.window)
    tx.transcripts.add_part(CompactionPart.of(reply, auto=not session.notes.context.summary_wanted, through_id=through))
    span = Span(start=reply.time.created, end=now_ms())
    tx.transcripts.add_part(TextPart.of(reply, text="\n\n".join(sections), synthetic=True, time=span))
    context = session.notes.context.but(
        summary_id=reply.id,
        summarised_through=through,
        summaries=session.notes.context.summaries + session.notes.reply_due,
        summary_wanted=False,
        skill_calls=skills,
    )
    # A summary is not one of the agent's own steps.
    steps = max(0, session.notes.steps_since_input - 1)
    told = session.notes.told.model_copy(update={"near": ()})  # The next step warns of them again.
    tx.sessions.set_notes(session.id, context=context, instructions_seen=(), steps_since_input=steps, told=told)


def _requests(tx: Transaction, session: Session, through: str, room: int) -> list[str]:
    """The latest always; then, as far as there is room, the job's first and the others from the newest back."""
    ids, kept = (
        session.notes.context.request_ids,
        {item.info.id for item in tx.transcripts.of(session.id, after=through)},
    )
    texts: dict[str, str] = {}
    for message_id in dict.fromkeys([*ids[-1:], *ids[:1], *reversed(ids)]):
        text = "" if message_id in kept else tx.transcripts.message(message_id).text
        if text and (message_id == ids[-1] or len(text.encode()) <= room):
            texts[message_id], room = text, room - len(text.encode())
    return [f"<request>\n{texts[message_id]}\n</request>" for message_id in ids if message_id in texts]


def learn_density(tx: Transaction, step: OpenStep, tokens: Tokens) -> None:
    """An ordinary reply has come, so the context fits."""
    density = round(min(max(1.0, tokens.sent() / max(1, step.note.input_tokens)), _MOST_DENSITY), 2)
    session = tx.sessions.get(step.scope.session.id)
    context = session.notes.context.but(used=tokens.count(), window=step.note.window, density=density)
    tx.sessions.set_notes(session.id, context=context.but(summaries=0, overflows=0))


def learn_ceiling(tx: Transaction, step: OpenStep, said: str) -> bool:
    """The provider found the request too long. True if the next step is to try a shorter one."""
    session = tx.sessions.get(step.scope.session.id)
    context = session.notes.context
    if not step.scope.settings.compaction.auto or context.overflows >= _MOST_OVERFLOWS_RUNNING:
        return False
    ceiling = int(step.note.input_tokens * min(_BELOW_AN_OVERFLOW, _share_that_fits(said)))
    steps = max(0, session.notes.steps_since_input - 1)
    context = context.but(ceiling=ceiling, overflows=context.overflows + 1)
    tx.sessions.set_notes(session.id, context=context, steps_since_input=steps)
    return True


def _share_that_fits(said: str) -> float:
    """Most providers name the request's size and the limit, and those are the two largest counts of tokens."""
    counts = sorted(int(count.replace(",", "")) for count in _COUNT.findall(said)) if _IN_TOKENS.search(said) else []
    return max(_LEAST_SHARE, counts[-2] / counts[-1]) if len(counts) > 1 else 1.0
