"""AWS's binary event stream, in which Bedrock wraps Anthropic's events."""

import base64
import json
import struct
import zlib

CONTENT_TYPE = "application/vnd.amazon.eventstream"
_STRING = 7


def chunk(event):
    payload = {"bytes": base64.b64encode(json.dumps(event).encode()).decode(), "p": "abcd"}
    return _frame({":event-type": "chunk", ":message-type": "event"}, payload)


def exception(kind, message):
    """A failure in the middle of a stream, such as throttlingException."""
    return _frame({":exception-type": kind, ":message-type": "exception"}, {"message": message})


def _frame(headers, payload):
    head = b"".join(
        bytes([len(name)]) + name.encode() + struct.pack(">BH", _STRING, len(value)) + value.encode()
        for name, value in (headers | {":content-type": "application/json"}).items()
    )
    body = json.dumps(payload).encode()
    return _summed(_summed(struct.pack(">II", 16 + len(head) + len(body), len(head))) + head + body)


def _summed(data):
    return data + struct.pack(">I", zlib.crc32(data))
