"""What the providers' own wordings mean."""

import itertools
import json
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from outlast.activities.model.provider.errors import interrupted, refused
from outlast.activities.model.provider.framing import DONE, ServerSentEvents

PLAN = "You exceeded your current quota, please check your plan and billing details."
WINDOW = "Usage limit reached for the past 5 hours."


def error(message, **fields):
    return json.dumps({"error": {"message": message, **fields}})


@pytest.mark.parametrize(
    ("kind", "status", "body"),
    [
        ("overflow", 400, error("prompt is too long: 210000 tokens > 200000 maximum")),
        ("overflow", 400, error("Your input exceeds the context window of this model.")),
        ("overflow", 400, error("The input token count (1196265) exceeds the maximum number of tokens allowed")),
        (
            "overflow",
            400,
            error("This model's maximum prompt length is 131072 but the request contains 200000 tokens."),
        ),
        ("overflow", 400, error("Please reduce the length of the messages or completion.")),
        ("overflow", 400, error("Your request exceeded model token limit: 262144")),
        ("overflow", 400, error("Range of input length should be [1, 30720]")),
        ("overflow", 400, json.dumps({"message": "Input is too long for requested model."})),
        ("overflow", 400, error("the request exceeds the available context size, try increasing it")),
        ("overflow", 400, error("Prompt too long", code="1261")),
        ("overflow", 400, error("Input token length too long", type="invalid_request_error")),
        ("overflow", 400, error("The decoder prompt (length 9001) is longer than the maximum model length of 8192.")),
        ("overflow", 400, json.dumps({"error": "Cannot truncate prompt with n_keep (15028) >= n_ctx (7424)"})),
        ("overflow", 400, error("Input too long: 39319 input tokens, limit is 32768")),
        ("overflow", 422, error("Input validation error: `inputs` tokens + `max_new_tokens` must be <= 2048")),
        ("rejected", 500, error("model requires more system memory (127.8 GiB) than is available (13.2 GiB)")),
        ("overflow", 413, "<html>413 Request Entity Too Large</html>"),
        (
            "overflow",
            429,
            error("Request too large for gpt-5.5 on tokens per min (TPM): Limit 30000, Requested 41000."),
        ),
        ("rate_limit", 429, json.dumps({"message": "Too many tokens, please wait before trying again."})),
        ("rate_limit", 429, error(PLAN, status="RESOURCE_EXHAUSTED")),
        ("rate_limit", 429, error("Usage limit reached for 5 hour.", code="1308")),
        ("rate_limit", 429, error(f"{WINDOW} Insufficient balance for extra usage.", code="1316")),
        ("rate_limit", 429, error(f"{WINDOW} Extra usage is not available due to monthly spend limit.", code="1318")),
        ("quota", 429, error("Your GLM Coding Plan package has expired and is temporarily unavailable.", code="1309")),
        ("quota", 429, error("Your current subscription plan does not yet include access to glm-5.3", code="1311")),
        ("quota", 429, error("This API Key is limited to enterprise coding package scenarios.", code="1315")),
        ("quota", 429, error(PLAN, code="insufficient_quota")),
        (
            "quota",
            429,
            error(f"{PLAN} Quota exceeded for metric: free_tier_requests, limit: 0", status="RESOURCE_EXHAUSTED"),
        ),
        ("quota", 429, error("Insufficient balance or no resource package. Please recharge.")),
        ("quota", 400, error("Your credit balance is too low to access the Anthropic API.")),
        ("quota", 402, ""),
        ("auth", 401, error("invalid x-api-key")),
        ("auth", 400, error("API key not valid. Please pass a valid API key.")),
        ("auth", 400, json.dumps({"error": "Incorrect API key provided: xa***yz."})),
        ("auth", 403, error("Forbidden", metadata={"error_type": "permission_denied"})),
        ("rejected", 403, error("Flagged", metadata={"reasons": ["x"], "flagged_input": "my context window"})),
        ("rejected", 403, error("Request blocked: prompt injection patterns detected")),
        ("rejected", 403, error("Declined", metadata={"error_type": "refusal"})),
        ("transient", 529, error("Overloaded")),
        ("transient", 502, "<html><h1>Bad Gateway</h1></html>"),
        ("transient", 408, ""),
        ("transient", 503, error("No replica with this context length is free")),
        ("rejected", 400, error("Image exceeds the maximum size")),
        ("broken", 400, error("Failed to call a function.", code="tool_use_failed")),
        ("rejected", 404, error("model 'qwen' not found")),
        ("rejected", 500, error("tools param requires --jinja flag")),
    ],
)
def test_the_kind(kind, status, body):
    assert refused(status, body, {}).kind == kind


@pytest.mark.parametrize(
    ("kind", "fields"),
    [
        ("transient", {"type": "overloaded_error", "message": "Overloaded"}),
        ("rate_limit", {"type": "throttlingException", "message": "Slow down"}),
        ("rate_limit", {"code": 429, "message": "Provider returned error"}),
        ("overflow", {"type": "invalid_request_error", "code": "context_length_exceeded", "message": "Too much"}),
        ("quota", {"type": "insufficient_quota", "message": PLAN}),
        ("rejected", {"code": "invalid_prompt", "message": "No"}),
        ("rejected", {"code": "image_too_small", "message": "No"}),
        ("rejected", {"code": "400", "message": "No"}),
        ("rejected", {"message": "Error rendering prompt with jinja template"}),
        ("rejected", {"code": 403, "message": "No", "metadata": {"error_type": "content_policy_violation"}}),
        ("broken", {"message": "Something went wrong"}),
    ],
)
def test_the_kind_inside_a_stream(kind, fields):
    found = interrupted({"error": fields})
    assert (found.kind, str(found)) == (kind, fields["message"])


@pytest.mark.parametrize(
    ("seconds", "body", "headers"),
    [
        (7, "", {"retry-after": "7"}),
        (0.25, "", {"retry-after": "1", "retry-after-ms": "250"}),
        (37.5, error(f"{PLAN} Please retry in 37.5s.", details=[{"retryDelay": "37s"}]), {}),
        (372.5, error("Please try again in 6m12.5s."), {}),
        (0.02, error("Please try again in 20ms."), {}),
        (None, error("Please try again in a moment."), {"retry-after": "soon"}),
    ],
)
def test_the_wait(seconds, body, headers):
    found = refused(429, body, headers)
    assert (found.kind, found.retry_after) == ("rate_limit", seconds)


def test_credit_that_running_requests_hold_is_waited_for_if_openrouter_names_a_wait():
    body = error("Insufficient credits", code=402, metadata={"limit_source": "openrouter_in_flight_budget"})
    found = refused(402, body, {"retry-after": "20"})
    assert (found.kind, found.retry_after, refused(402, body, {}).kind) == ("rate_limit", 20, "quota")


def test_a_spending_cap_that_names_its_end_is_a_wait():
    end = datetime.now(UTC) + timedelta(hours=3)
    said = f"You have reached your specified API usage limits. You will regain access on {end:%Y-%m-%d at %H:%M} UTC."
    found = refused(400, error(said), {})
    assert (found.kind, found.retry_after) == ("rate_limit", pytest.approx(3 * 3600, abs=120))


@given(st.sampled_from(["\n", "\r\n", "\r"]), st.lists(st.integers(0, 90)))
def test_events_are_the_same_wherever_the_bytes_are_split(end, cuts):
    lines = [": ping", "", "event: a", 'data: {"text":', 'data:"é\u2028☃"}', "", "data: [DONE]"]
    data, framing = end.join(lines).encode(), ServerSentEvents()
    bounds = sorted({0, *cuts, len(data)})
    pieces = [piece for start, stop in itertools.pairwise(bounds) if (piece := data[start:stop])]
    assert [event for piece in (*pieces, b"") for event in framing.feed(piece)] == [{"text": "é\u2028☃"}, DONE]


def test_only_the_streams_first_byte_order_mark_is_skipped():
    data, framing = '\ufeffdata: {"n": 1}\n\n\ufeffdata: {"n": 2}\n\n'.encode(), ServerSentEvents()
    assert [event for byte in data for event in framing.feed(bytes([byte]))] == [{"n": 1}]
