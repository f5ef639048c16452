"""One bad name or schema would make a provider refuse every request, so each is mended or its tool is dropped."""

import hashlib
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

from outlast.contracts.extensions import ExternalTool

_NAME_LENGTH = 64
_MOST_DEPTH = 12
_MOST_CHARACTERS = 50_000
_MOST_NODES = 5000
_KEPT = ("type", "description", "enum", "minimum", "maximum", "minItems", "maxItems", "default")
_TYPES = ("object", "array", "string", "integer", "number", "boolean")


def legalised(
    tools: Sequence[ExternalTool], taken: Collection[str], warn: Callable[[str], None]
) -> Iterator[ExternalTool]:
    names = set(taken)
    for tool in tools:
        try:
            parameters = _Simplifier(tool.parameters).simple(tool.parameters, 0)
            if parameters["type"] != "object" or len(str(parameters)) > _MOST_CHARACTERS:
                raise ValueError("it is too large, or not an object")
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            warn(f"The tool {tool.name} is left out, because of its schema ({error}).")
            continue
        name = re.sub(r"^(?![a-zA-Z_])|[^a-zA-Z0-9_-]", "_", tool.name)
        if name in names or len(name) > _NAME_LENGTH:
            digest = hashlib.sha256(f"{tool.source} {tool.owner} {tool.own_name}".encode()).hexdigest()
            name = f"{name[: _NAME_LENGTH - 7]}_{digest[:6]}"
        if name not in names:
            names.add(name)
            yield tool.model_copy(update={"name": name, "parameters": parameters})


class _Simplifier:
    """To the part of JSON Schema that every provider accepts. The tool's owner still checks the rest."""

    def __init__(self, root: dict[str, Any]) -> None:
        self._root = root
        self._nodes = 0

    def simple(self, node: Any, depth: int, within: tuple[str, ...] = ()) -> dict[str, Any]:
        self._nodes += 1
        if self._nodes > _MOST_NODES:
            raise ValueError("it is too large")
        node = node if isinstance(node, dict) else {}
        if depth > _MOST_DEPTH or node.get("$ref") in within:
            return {"type": "object", "properties": {}}
        if reference := node.get("$ref"):
            rest = {key: value for key, value in node.items() if key != "$ref"}
            return self.simple(self._target(reference) | rest, depth, (*within, reference))
        choices = [self.simple(item, depth + 1, within) for item in _choices(node)]
        simple = {key: node[key] for key in _KEPT if node.get(key) is not None}
        if choices and "properties" not in node:
            return {"anyOf": choices} | simple if len(choices) > 1 and depth else choices[0] | simple
        simple["type"] = _type_of(node, depth)
        if "const" in node:
            simple["enum"] = [node["const"]]
        if simple["type"] != "string" or not all(isinstance(item, str) and item for item in simple.get("enum", ())):
            simple.pop("enum", None)
        if simple["type"] == "array":
            simple["items"] = self.simple(node.get("items"), depth + 1, within)
        if simple["type"] == "object":
            members = node.get("properties") or {}
            simple["properties"] = {name: self.simple(item, depth + 1, within) for name, item in members.items()}
            simple["required"] = [name for name in node.get("required") or () if name in members]
        return simple

    def _target(self, reference: str) -> dict[str, Any]:
        if not reference.startswith("#"):
            raise ValueError("it refers to another document")
        target = self._root
        for key in reference.split("/")[1:]:
            target = target[key]
        return target


def _choices(node: dict[str, Any]) -> list[Any]:
    listed = node.get("anyOf") or node.get("oneOf") or (node.get("allOf") or [])[:1]
    return [item for item in listed if item != {"type": "null"}]


def _type_of(node: dict[str, Any], depth: int) -> str:
    given = node.get("type")
    implied = "object" if "properties" in node or not depth else "array" if "items" in node else "string"
    return next((kind for kind in (given if isinstance(given, list) else [given]) if kind in _TYPES), implied)
