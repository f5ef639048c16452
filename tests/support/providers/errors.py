"""Errors in the shape that each API gives them."""

import json
import math

from outlast.clients.demo.scripted import Raw
from tests.support.providers.readers import cloud_of, format_of, host_of
from tests.support.providers.replies import named_event

# By status: Anthropic's type, Google's status, Bedrock's exception and OpenAI's code.
_NAMES = {
    400: ("invalid_request_error", "INVALID_ARGUMENT", "ValidationException", None),
    401: ("authentication_error", "UNAUTHENTICATED", "UnrecognizedClientException", "invalid_api_key"),
    402: ("billing_error", "FAILED_PRECONDITION", "ServiceQuotaExceededException", None),
    403: ("permission_error", "PERMISSION_DENIED", "AccessDeniedException", None),
    404: ("not_found_error", "NOT_FOUND", "ResourceNotFoundException", None),
    413: ("request_too_large", "INVALID_ARGUMENT", "ValidationException", None),
    429: ("rate_limit_error", "RESOURCE_EXHAUSTED", "ThrottlingException", "rate_limit_exceeded"),
    500: ("api_error", "INTERNAL", "InternalServerException", None),
    503: ("api_error", "UNAVAILABLE", "ServiceUnavailableException", None),
    504: ("timeout_error", "DEADLINE_EXCEEDED", "ModelTimeoutException", None),
    529: ("overloaded_error", "UNAVAILABLE", "ServiceUnavailableException", None),
}
_TOO_LONG = {
    "anthropic": "prompt is too long: {size} tokens > {window} maximum",
    "bedrock": "Input is too long for requested model.",
    "gemini": "The input token count ({size}) exceeds the maximum number of tokens allowed ({window}).",
    "groq": "Please reduce the length of the messages or completion.",
    "mistral": "Prompt contains {size} tokens, too large for model with {window} maximum context length",
    "moonshot": "Invalid request: Your request exceeded model token limit: {window} (requested: {size})",
    "other": "This model's maximum context length is {window} tokens. However, you requested {size} tokens.",
}


def refusal(request, status, message, *, code=None, **headers):
    """`code` is OpenAI's. Gemini gives `retry_after` in its body, and sends no such header."""
    kind, google, amazon, usual_code = _NAMES.get(status) or _NAMES[400 if status < 500 else 500]
    if cloud_of(request) == "bedrock":
        body = {"message": message}
        headers["x_amzn_errortype"] = amazon
    elif format_of(request) == "anthropic":
        body = {"type": "error", "error": {"type": kind, "message": message}, "request_id": "req_1"}
    elif format_of(request) == "gemini":
        body = {"error": {"code": status, "message": message, "status": google}}
        if "retry_after" in headers:
            delay = f"{math.floor(float(headers.pop('retry_after')))}s"
            body["error"]["details"] = [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": delay}]
    elif host_of(request) == "mistral":
        body = {"object": "error", "message": message, "type": kind, "param": None, "code": code}
    else:
        kind = "server_error" if status >= 500 else "requests" if status == 429 else "invalid_request_error"
        body = {"error": {"message": message, "type": kind, "param": None, "code": code or usual_code}}
    return Raw([json.dumps(body)], status, {name.replace("_", "-"): str(value) for name, value in headers.items()})


def overflow(request, size, window):
    wire, code = format_of(request), "context_length_exceeded"
    if wire == "responses":  # A streamed request gets a 200, and learns of it in the stream.
        error = {"code": code, "message": "Your input exceeds the context window of this model."}
        response = {"id": "resp_1", "object": "response", "status": "in_progress", "output": [], "usage": None}
        events = [
            {"type": "response.created", "response": response},
            {"type": "error", "error": error | {"type": "invalid_request_error", "param": "input"}},
            {"type": "response.failed", "response": response | {"status": "failed", "error": error}},
        ]
        return Raw([named_event(event | {"sequence_number": number}) for number, event in enumerate(events)])
    speaker = "bedrock" if cloud_of(request) == "bedrock" else host_of(request) if wire == "chat" else wire
    message = _TOO_LONG.get(speaker, _TOO_LONG["other"]).format(size=size, window=window)
    return refusal(request, 400, message, code=code if speaker == "openai" else None)
