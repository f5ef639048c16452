"""A final answer that must be JSON of a given shape."""

import json
import re

from pydantic import JsonValue

from outlast.base.errors import UsageError
from outlast.base.text import one_line
from outlast.contracts.transcript import JsonObject

_SCHEMA_CHARACTERS = 100_000
_FENCED = re.compile(r"```(?:json)?\s*\n(.*)\n\s*```", re.DOTALL)


def demand(schema: JsonObject) -> str:
    """What the model is told. Raises `UsageError` for a schema that no answer could be checked against."""
    import jsonschema  # Slow to import, and seldom needed.

    text = json.dumps(schema, ensure_ascii=False)
    if len(text) > _SCHEMA_CHARACTERS:
        raise UsageError(f"The schema is over {_SCHEMA_CHARACTERS:,} characters.")
    try:
        jsonschema.validators.validator_for(schema).check_schema(schema)
    except jsonschema.SchemaError as error:
        raise UsageError(f"The schema is not valid at {error.json_path}: {error.message}") from None
    if re.search(r'"\$ref": "(?!#)', text):
        raise UsageError("The schema refers to another document, and those are not fetched. Copy it in.")
    return f"Your last message must be only JSON, valid against this schema:\n{text}"


def parse(answer: str) -> JsonValue:
    fenced = _FENCED.fullmatch(answer.strip())
    value: JsonValue = json.loads(fenced[1] if fenced else answer, parse_constant=int)
    return value


def fault_in(answer: str, schema: JsonObject) -> str | None:
    import jsonschema
    import referencing

    try:
        validator = jsonschema.validators.validator_for(schema)(schema, registry=referencing.Registry())
        error = jsonschema.exceptions.best_match(validator.iter_errors(parse(answer)))
    except (ValueError, RecursionError) as broken:
        return f"It is not JSON: {broken}"
    return f"At {error.json_path}: {one_line(error.message, 500)}" if error else None
