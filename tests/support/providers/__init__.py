"""Strict stand-ins for four model APIs. A request that the real API would refuse is refused here, and noted."""

from tests.support.providers.errors import refusal
from tests.support.providers.readers import (
    Picture,
    format_of,
    has_tools,
    host_of,
    images_of,
    model_of,
    repeated_share,
    step_of,
    system_of,
    tokens_of,
    tool_names,
    tool_results,
    user_texts,
)
from tests.support.providers.replies import SIGNED, Rich, Text, Thinking, Usage
from tests.support.providers.strict import StrictProviders

__all__ = [
    "SIGNED",
    "Picture",
    "Rich",
    "StrictProviders",
    "Text",
    "Thinking",
    "Usage",
    "format_of",
    "has_tools",
    "host_of",
    "images_of",
    "model_of",
    "refusal",
    "repeated_share",
    "step_of",
    "system_of",
    "tokens_of",
    "tool_names",
    "tool_results",
    "user_texts",
]
