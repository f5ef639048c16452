"""The public surface of the installed outlast, read from its code, in the form that `promises.py` compares."""

import ast
import dataclasses
import inspect
import json
import typing
from importlib import resources

import click
from fastapi.openapi.utils import get_openapi
from fastapi.routing import iter_route_contexts
from pydantic import BaseModel, TypeAdapter
from temporalio import workflow

from outlast import plugins
from outlast.activities import signals
from outlast.clients import sdk
from outlast.clients.cli.exits import Exit
from outlast.clients.cli.main import outlast
from outlast.clients.server.app import create_app
from outlast.contracts.session import task_queue
from outlast.workflows.session import SessionWorkflow

_INTERNAL = "Not part of the public interface"


def current():
    for_programs = _routes(), _workflow(), _module(sdk), _module(plugins), _playbook_names()
    return _joined(_commands(outlast, "outlast"), _exit_codes(), *for_programs)


def of_module(module):
    return _joined(_module(module))


def _joined(*sections):
    return {subject: list(dict.fromkeys(facts)) for section in sections for subject, facts in section}


def _commands(command, line):
    yield f"command {line}", _command_facts(command)
    for name, subcommand in sorted(getattr(command, "commands", {}).items()):
        yield from _commands(subcommand, f"{line} {name}")


def _command_facts(command):
    arguments = [parameter.name for parameter in command.params if isinstance(parameter, click.Argument)]
    for parameter in command.params:
        if isinstance(parameter, click.Argument):
            name = parameter.name.upper()
            yield f"takes {name} as argument {arguments.index(parameter.name) + 1}"
        else:
            name = max(parameter.opts, key=len)
            value = "" if parameter.is_flag else " VALUE"
            yield from (f"takes {flag}{value}" for flag in (*parameter.opts, *parameter.secondary_opts))
        yield from (f"takes {name} {choice}" for choice in getattr(parameter.type, "choices", ()))
        if parameter.multiple or parameter.nargs == -1:
            yield f"takes {name} many times"
        if parameter.required:
            yield f"requires {name}"


def _exit_codes():
    yield "exit codes", (f"has {code.value} for {code.name}" for code in Exit)


def _routes():
    app = create_app(None, "", dict)
    described = get_openapi(title="outlast", version="0", routes=app.routes)
    for route in iter_route_contexts(app.routes):
        for method in sorted(route.methods or ["GET"]):
            operation = described["paths"].get(route.path_format, {}).get(method.lower(), {})
            if "web app" in operation.get("tags", ()):  # The page comes with the server, and changes with it.
                continue
            facts = _operation_facts(operation, described["components"]["schemas"])
            yield f"route {method} {route.path_format}", facts
            body = operation.get("requestBody", {}).get("content", {}).get("application/json", {}).get("schema", {})
            yield from _input(f"route {method} {route.path_format}, body", body, described["components"]["schemas"])


def _operation_facts(operation, definitions):
    for parameter in operation.get("parameters", ()):
        yield f"takes {parameter['name']} in the {parameter['in']}"
        if parameter["required"]:
            yield f"requires {parameter['name']}"
    if operation.get("requestBody", {}).get("required"):
        yield "requires a body"
    for status, response in operation.get("responses", {}).items():
        if status.startswith("2"):
            yield f"answers {status}"
            yield from _output(response.get("content", {}).get("application/json", {}).get("schema", {}), definitions)


def _workflow():
    definition = workflow._Definition.must_from_class(SessionWorkflow)
    queue = f"runs on the queue {task_queue('')}"
    yield f"workflow {definition.name}", [queue, *_fields(definition.ret_type)]
    yield from ((f"signal {name}", ()) for name in signals.SIGNALS)
    for name, query in definition.queries.items():
        yield f"query {name}", _fields(query.ret_type)
    yield from _input("a signal's argument", signals._Argument.model_json_schema(), {})


def _module(module):
    for name in module.__all__:
        item, subject = getattr(module, name), f"{module.__name__}.{name}"
        if not inspect.isclass(item):
            members = (f"may be {member.__name__}" for member in typing.get_args(item))
            yield subject, _signature(item) if inspect.isfunction(item) else members
            continue
        yield subject, _class_facts(item)
        if item is sdk.Budget:
            item.model_rebuild()  # It has no signature until it is first used.
        # Programs get the other classes from outlast, and never make one.
        if item is sdk.Budget or dataclasses.is_dataclass(item):
            yield f"{subject}()", _signature(item)
        for attribute, member in _members(item):
            if callable(member):
                yield f"{subject}.{attribute}()", _signature(member)


def _playbook_names():
    """A stub runs as a module of empty functions, once its overloads are plain definitions."""
    for stub in ("names.pyi", "forge.pyi"):
        tree = ast.parse((resources.files("outlast.playbooks") / "scripts" / stub).read_text())
        for overload in (node for node in tree.body if getattr(node, "decorator_list", None)):
            overload.decorator_list = []  # The last one counts, and the keywords that it adds are optional.
            overload.args.kw_defaults = [ast.Constant(None) for _ in overload.args.kwonlyargs]
        exec(compile(ast.fix_missing_locations(tree), stub, "exec"), names := {"__name__": stub})
        yield f"playbook {stub}", (f"has {name}" for name in names["__annotations__"])
        for name, item in names.items():
            if inspect.isfunction(item) and item.__module__ == stub:
                yield f"playbook {name}()", _signature(item)
            elif inspect.isclass(item) and item.__module__ == stub:
                subject = "playbook forge" if name == "_Forge" else f"playbook {name}"
                yield subject, (f"has .{field}" for field in item.__annotations__)
                yield from ((f"{subject}.{method}()", _signature(member)) for method, member in _members(item))


def _class_facts(item):
    yield from (f"is a kind of {base.__name__}" for base in item.__mro__[1:] if issubclass(base, Exception))
    yield from (f"has .{name}" for name, member in _members(item) if isinstance(member, property))
    if issubclass(item, BaseModel):
        yield from (f"has .{name}" for name in item.model_fields)
        yield from _fields(item)
    elif dataclasses.is_dataclass(item):
        yield from (f"has .{field.name}" for field in dataclasses.fields(item) if not field.name.startswith("_"))


def _members(item):
    """Its own, less the `of` that makes a view from an internal record."""
    for name in sorted(set(dir(item)) - {*dir(BaseModel), *dir(Exception), "of"}):
        if not name.startswith("_") and _INTERNAL not in (getattr(item, name).__doc__ or ""):
            yield name, getattr(item, name)


def _signature(function):
    if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
        yield "is a coroutine" if inspect.iscoroutinefunction(function) else "is an async generator"
    else:
        yield "is a plain call"
    given = inspect.signature(function).parameters.values()
    parameters = [item for item in given if item.name != "self" and not item.name.startswith("_")]
    for position, parameter in enumerate(parameters, 1):
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            yield f"takes {f'arguments from {position} on' if parameter.kind is parameter.VAR_POSITIONAL else 'any='}"
            continue
        if parameter.kind is not parameter.KEYWORD_ONLY:
            yield f"takes {parameter.name} as argument {position}"
        if parameter.kind is not parameter.POSITIONAL_ONLY:
            yield f"takes {parameter.name}="
        if parameter.default is parameter.empty:
            yield f"requires {parameter.name}"


def _fields(shape):
    schema = TypeAdapter(shape).json_schema(mode="serialization")
    return _output(schema, schema.get("$defs", {}))


def _output(schema, definitions):
    for path, node in _nodes(schema, definitions, ends=sdk.__all__):
        yield from (f"gives {path}.{name}" for name in node.get("properties", ()))
        yield from (f"gives {path} = {value}" for value in _values(node))
        if "$ref" in node:
            yield f"gives {path or 'one'} as {_named(node)}"


def _input(subject, schema, definitions):
    """Each object is a subject of its own, so that a new optional one may require fields."""
    for path, node in _nodes(schema, definitions):
        facts = [f"takes {name}" for name in node.get("properties", ())] + [f"takes {value}" for value in _values(node)]
        if facts:
            yield f"{subject}{path}", [*facts, *(f"requires {name}" for name in node.get("required", ()))]


def _nodes(schema, definitions, path="", ends=(), above=()):
    """Each part of a JSON schema, with its place. It does not look into the definitions named in `ends`."""
    if not isinstance(schema, dict) or _named(schema) in above:
        return
    if "$ref" in schema and _named(schema) not in ends:
        yield from _nodes(definitions[_named(schema)], definitions, path, ends, (*above, _named(schema)))
        return
    tags = [field["const"] for field in schema.get("properties", {}).values() if "const" in field]
    path += "".join(f"<{tag}>" for tag in tags[:1])
    yield path, schema
    inner = [(f"{path}.{name}", field) for name, field in schema.get("properties", {}).items()]
    inner += [(path, choice) for choice in (*schema.get("anyOf", ()), *schema.get("oneOf", ()))]
    for place, node in [*inner, (f"{path}[]", schema.get("items")), (f"{path}.*", schema.get("additionalProperties"))]:
        yield from _nodes(node, definitions, place, ends, above)


def _named(node):
    return node.get("$ref", "").rpartition("/")[2]


def _values(node):
    return map(json.dumps, node.get("enum", [node["const"]] if "const" in node else []))
