"""Replies that have no call, and are still no answer."""

from dataclasses import dataclass

from outlast.activities.model import written_calls
from outlast.activities.model.exchange import Completion, Prompt, Words
from outlast.activities.model.step import OpenStep
from outlast.activities.tools.registry import tools_of


@dataclass(frozen=True)
class FalseEnding:
    reminder: str
    """For the model."""
    complaint: str
    """For a person, after the model's name, if reminders do not help."""


_WRITTEN_CALL = FalseEnding(
    "Your reply has a tool call written out as text, so nothing was run. Make it as a real tool call. "
    "If it was only an example, give your answer again without it.",
    "writes its tool calls as text, so none is run. Its server probably lacks the chat template or the tool parser "
    "for this model (llama.cpp: --jinja; vLLM: --tool-call-parser), or the model cannot call tools.",
)
_NO_ANSWER = FalseEnding(
    "Your reply had neither a tool call nor a final answer. Go on with the job, or say how it ended.",
    "keeps stopping with neither a tool call nor an answer.",
)


def false_ending(step: OpenStep, prompt: Prompt, completion: Completion) -> FalseEnding | None:
    if completion.finish != "stop":
        return None
    texts = [block for block in completion.blocks if isinstance(block, Words) and block.kind == "text"]
    if not (prompt.tools and prompt.calls_allowed):
        return None if texts else _NO_ANSWER
    if all(block.phase == "commentary" for block in texts):
        return _NO_ANSWER
    own = (item for item in prompt.history if getattr(item.info, "model_id", None) == step.model.model_id)
    is_written = written_calls.is_in(completion.text, tools_of(step.scope), can_call=any(item.calls for item in own))
    return _WRITTEN_CALL if is_written else None
