"""Release 0.1.0 kept only a part's signature, under LiteLLM's name for it. This rebuilds the provider's block."""

from outlast.contracts.transcript import JsonObject, ReasoningPart, TextPart, ToolPart, WireFormat


def native_of(part: TextPart | ReasoningPart | ToolPart, wire_format: WireFormat) -> tuple[JsonObject, ...]:
    if isinstance(part, TextPart) or not part.metadata:
        return ()
    match wire_format, part, part.metadata:
        case "anthropic", ReasoningPart(text=text), {"thinking_blocks": dict(block)}:
            return (block | {"thinking": text} if "signature" in block else block,)
        case "responses", _, {"reasoning_items": dict(item)}:
            return ({"summary": []} | {name: value for name, value in item.items() if value is not None},)
        case "gemini", ToolPart(tool=name, state=state), {"thought_signature": signature}:
            return ({"functionCall": {"name": name, "args": state.input}, "thoughtSignature": signature},)
        case "chat", _, {"reasoning_details": detail}:
            return ({"reasoning_details": [detail]},)
    return ()
