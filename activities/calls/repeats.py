"""Noticing an agent that goes round in circles: the same call, the same result, and no edit between."""

import hashlib
import json

from outlast.contracts.transcript import ToolPart
from outlast.store.records import Repeat
from outlast.store.session import Session

LIMIT = 3
_WINDOW = 8


def is_circling(session: Session, part: ToolPart) -> bool:
    call = _call_digest(part)
    return any(repeat.call == call and repeat.count >= LIMIT for repeat in session.notes.repeats)


def noted(session: Session, part: ToolPart, result: str, *, edited: bool, may_have_edited: bool) -> tuple[Repeat, ...]:
    """The session's recent calls, with this one. A command that may edit counts as an edit only the first time."""
    call, outcome = _call_digest(part), _digest(result)
    earlier = next((repeat for repeat in session.notes.repeats if repeat.call == call), None)
    others = [repeat for repeat in session.notes.repeats if repeat is not earlier][1 - _WINDOW :]
    if edited or (may_have_edited and earlier is None):
        others = [repeat.model_copy(update={"count": 0}) for repeat in others]
    # Past the limit, a person has let it go on, and the count starts again.
    count = earlier.count % LIMIT + 1 if earlier and earlier.result == outcome and not edited else 1
    return (*others, Repeat(call=call, result=outcome, count=count))


def _call_digest(part: ToolPart) -> str:
    arguments = {name: value for name, value in part.state.input.items() if name != "description"}
    return _digest(part.tool + json.dumps(arguments, sort_keys=True))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]
