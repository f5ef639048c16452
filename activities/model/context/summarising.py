"""The request for a summary. It is plain text with no tools, so no provider's rules about calls can refuse it."""

import json
from collections.abc import Iterator, Sequence

from outlast.activities.model.exchange import CHARACTERS_A_TOKEN, Prompt
from outlast.activities.model.system_prompt import prompt_text
from outlast.base.text import middle_cut
from outlast.contracts.transcript import Message, MessageTime, ModelRef, TextPart, UserMessage

_WIDTHS = (4000, 1000, 250)
_SHARE_OF_ROOM = 0.7


def summary_prompt(messages: Sequence[Message], room: int) -> Prompt:
    most_bytes = int(room * _SHARE_OF_ROOM) * CHARACTERS_A_TOKEN
    for width in _WIDTHS:
        record = "\n\n".join(line for message in messages for line in _lines(message, width))
        if len(record.encode()) <= most_bytes:
            break
    words = max(100, min(room // 12, 2500))
    text = f"<record>\n{middle_cut(record, most_bytes)}\n</record>\n\nWrite the handover now, in under {words} words."
    nobody = ModelRef(provider_id="", model_id="")
    asking = UserMessage(id="", session_id="", time=MessageTime(created=0), agent="", model=nobody)
    return Prompt(prompt_text("summary"), [Message(info=asking, parts=(TextPart.of(asking, text=text),))])


def _lines(message: Message, width: int) -> Iterator[str]:
    if message.text.strip():
        yield f"[{'Message to the agent' if message.info.role == 'user' else 'Agent'}]\n{message.text}"
    for call in message.calls:
        arguments = middle_cut(json.dumps(call.state.input, ensure_ascii=False), width)
        yield f"[Call] {call.tool} {arguments}\n{middle_cut(call.result, width)}"
