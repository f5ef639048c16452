"""One adapter for each wire format. `base` has what they share."""

from outlast.activities.model.provider.formats import anthropic, chat, gemini, responses
from outlast.activities.model.provider.formats.base import Format
from outlast.contracts.transcript import WireFormat

FORMATS: dict[WireFormat, Format] = {"anthropic": anthropic, "responses": responses, "gemini": gemini, "chat": chat}
