"""Whatever a session holds, a request fits the window and keeps what it must."""

from dataclasses import replace

from hypothesis import given
from hypothesis import strategies as st

from outlast.activities.model.context.fitting import fit
from outlast.activities.model.context.shortening import estimate
from outlast.activities.model.exchange import Prompt, ProviderError
from outlast.contracts.settings import Compaction
from outlast.contracts.transcript import (
    AssistantMessage,
    Message,
    MessagePath,
    MessageTime,
    ModelRef,
    Span,
    TextPart,
    ToolCompleted,
    ToolPart,
    UserMessage,
)
from outlast.store.records import Context

SIZES = st.sampled_from([1, 200, 3000, 20_000, 100_000])
# A number is a person's message of that size, and a list a step with results of those sizes.
TURNS = st.lists(st.integers(1, 4000) | st.lists(SIZES, min_size=1, max_size=4), min_size=1, max_size=30)
WINDOWS = st.integers(4000, 60_000)
LETTERS = st.sampled_from("x가")


def message(number, turn, letter):
    common = {"id": f"msg_{number}", "session_id": "ses", "time": MessageTime(created=0), "agent": "build"}
    if isinstance(turn, int):
        info = UserMessage(**common, model=ModelRef.parse("a/b"))
        return Message(info=info, parts=(TextPart.of(info, text=letter * turn),))
    origin = {"parent_id": "", "provider_id": "a", "model_id": "b", "mode": "", "path": MessagePath(cwd="", root="")}
    info = AssistantMessage(**common, **origin, finish="tool-calls")
    results = (ToolCompleted(input={}, output=letter * size, title="", time=Span(start=0)) for size in turn)
    return Message(info=info, parts=tuple(ToolPart.of(info, call_id="c", tool="read", state=item) for item in results))


def prompt_of(turns, letter):
    return Prompt("s" * 2000, [message(number, turn, letter) for number, turn in enumerate([100, *turns])])


def outline(history):
    return [(item.info.id, item.text, [call.id for call in item.calls]) for item in history]


@given(TURNS, LETTERS, WINDOWS, st.floats(1, 2), st.booleans())
def test_a_request_fits_and_only_tool_output_is_left_out_of_it(turns, letter, window, density, prune):
    prompt = prompt_of(turns, letter)
    try:
        found = fit(prompt, window, Context(density=density), Compaction(prune=prune))
    except ProviderError:
        assert estimate(replace(prompt, history=prompt.history[-1:])) * density > window * 0.75
        return
    assert estimate(found.prompt) * density <= window
    if found.summarises_through:
        assert found.summarises_through in [item.info.id for item in prompt.history]
    else:
        assert outline(found.prompt.history) == outline(prompt.history)
        assert prune or not found.prunes_through


@given(TURNS, LETTERS, WINDOWS)
def test_until_it_is_compacted_a_request_begins_with_the_one_before(turns, letter, window):
    prompt, never = prompt_of(turns, letter), Compaction(auto=False)
    earlier = fit(replace(prompt, history=prompt.history[:-1]), window, Context(density=1.5), never)
    assert fit(prompt, window, Context(), never).prompt.history[:-1] == earlier.prompt.history
