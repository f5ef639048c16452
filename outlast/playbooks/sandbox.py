"""Runs a script in Monty, in a process of its own. It reaches nothing outside but through what it yields here."""

import ast
import builtins
import re
from collections.abc import AsyncIterator, Callable, Container, Iterator
from contextlib import asynccontextmanager, suppress

import pydantic_monty as monty

from outlast.base.errors import UsageError
from outlast.contracts.playbook import Script
from outlast.playbooks.library import names, own_file

CPU_SECONDS = 10
MEMORY_BYTES = 256_000_000

_SCRIPT_FILE = "<python-input-1>"  # The prelude is the first.
_NO_DEADLINE_SECONDS = 3600
_INSTANT_SECONDS = 0.05
_PLAIN_STATEMENTS = (ast.Expr, ast.Assign, ast.AugAssign, ast.AnnAssign, ast.Return, ast.Pass, ast.Continue)
_OWN = "_outlast_"
_PRIVATE = re.compile(r"\b_(?=[A-Za-z])")
_BUILTIN_CALLED = rf"(?:{'|'.join(dir(builtins))})(?=\()"
_CLASS_DEFINED = re.compile(r"^class ([A-Z]\w*)", re.MULTILINE)
_TRY = re.compile(r"^\s*try\s*:", re.MULTILINE)
_LINE = f"{_OWN}line"
_IMPORTS_RANDOM = re.compile(r"\b(import|from) [\w ,]*\brandom\b")
# These pass the type check, and would fail only when reached, which may be hours in.
_LACKING = dict.fromkeys(("asyncio.sleep", "time.sleep"), "Use: await sleep(5)") | {
    "os.getenv": "Give it the value with --arg, and read `args`."
}

Snapshot = monty.AsyncFunctionSnapshot | monty.AsyncNameLookupSnapshot | monty.AsyncFutureSnapshot | monty.MontyComplete


@asynccontextmanager
async def opened(script: Script, seed: str, *, checks_types: bool = False) -> AsyncIterator[monty.AsyncMontySession]:
    limits: monty.ResourceLimits = {
        "max_turn_duration_secs": _INSTANT_SECONDS if checks_types else CPU_SECONDS,
        "max_memory": MEMORY_BYTES,
        "max_suspensions": 2**31,
    }
    async with (
        monty.AsyncMonty(execution_clock="cpu", request_timeout=_NO_DEADLINE_SECONDS) as pool,
        pool.checkout(
            script_name=script.name,
            limits=limits,
            type_check=checks_types,
            type_check_stubs=names(),
            type_check_format="concise",
            print_flush_interval=0,
            os_policy={"datetime": "call_host", "sleep": "call_host", "random_start": {"seed": seed}},
        ) as session,
    ):
        yield session


async def start(
    session: monty.AsyncMontySession, script: Script, on_print: Callable[[str, str], None], *, has_strands: bool
) -> Snapshot:
    prelude = own_file("prelude.py") + own_file("forge_prelude.py") * ("forge" in script.source)
    # A generator's state is large, and is kept for each strand.
    draws_apart = has_strands and bool(_IMPORTS_RANDOM.search(script.source))
    has_try = bool(_TRY.search(script.source))
    inputs = {"args": script.args, _LINE: [0], f"{_OWN}draws_apart": draws_apart, f"{_OWN}has_try": has_try}
    await session.feed_run(_shielded(prelude), inputs=inputs)
    return await session.feed_start(_adapted(script.source, has_strands), print_callback=on_print)


def _shielded(prelude: str) -> str:
    """It shares its globals with the script, which may have a `_call`, an `id` or a `Job` of its own."""
    classes = "|".join([r"\w+Error", "Exception", *_CLASS_DEFINED.findall(prelude)])
    used = re.compile(rf"(?<![\w.])(?<!def )(?<!class )({_BUILTIN_CALLED}|(?:{classes})\b)")
    aliases = "".join(f"_{name} = {name}\n" for name in sorted(set(used.findall(prelude))))
    return _PRIVATE.sub(_OWN, used.sub(r"_\1", prelude) + aliases)


def of_the_prelude(function: str) -> str | None:
    """The name that the prelude's source gives it, without the underscore."""
    return function.removeprefix(_OWN) if function.startswith(_OWN) else None


async def check(script: Script) -> None:
    """Raises `UsageError` with the line of each fault."""
    tree = _parsed(script.source)
    lacking = [
        f"{script.name}:{call.lineno}: A playbook has no {name}. {_LACKING[name]}"
        for name, call in _calls(tree)
        if name in _LACKING
    ]
    if faults := "\n".join([*lacking, await _type_faults(script, tree)]).strip():
        raise UsageError(f"The playbook has faults, so nothing was started.\n{faults}")


async def _type_faults(script: Script, tree: ast.Module) -> str:
    try:
        async with opened(script, "", checks_types=True) as session:
            # Monty checks only what it is given to run. That ends at the first call, which gets no answer.
            at = await session.feed_start(script.source, print_callback=lambda *_: None)
            while isinstance(at, monty.AsyncFunctionSnapshot) and at.function_name == "import_stubs":
                at = await at.resume_not_handled()
    except monty.MontyTypingError as error:
        return error.display().strip()
    except (monty.MontySyntaxError, monty.MontyRuntimeError) as error:
        cause, lines = error.exception(), [frame.line for frame in error.traceback()[-1:]]
        # The trial has no prelude, so it stops where the real run has a stand-in.
        mended = {call.lineno for _, call in _stand_ins(tree, _encoded_lines(script.source), has_strands=False)}
        if isinstance(cause, SyntaxError) or (isinstance(cause, NotImplementedError) and mended.isdisjoint(lines)):
            return f"{script.name}:{''.join(f'{line}:' for line in lines)} {cause}"
    return ""


async def explained(error: monty.MontyError, session: monty.AsyncMontySession, script: Script) -> str:
    """The cause, with the script's line."""
    cause = error.exception()
    frames = error.traceback() if isinstance(error, monty.MontyRuntimeError) else []
    line = next((frame.line for frame in reversed(frames) if frame.filename == _SCRIPT_FILE), 0)
    said = str(cause) if type(cause) is RuntimeError else str(error)
    if isinstance(cause, MemoryError):
        said = f"The playbook used more than {MEMORY_BYTES // 10**6} MB of memory."
    elif isinstance(cause, PermissionError) and str(cause).startswith("Permission denied: '"):
        said = 'PermissionError: A playbook has no files of its own. Use a command: (await sh("cat FILE")).output'
    elif isinstance(cause, TimeoutError) and not frames:
        said = f"The playbook computed for {CPU_SECONDS} s without a call. Does a loop never end?"
    if not line and isinstance(cause, MemoryError | TimeoutError):
        with suppress(monty.MontyError):
            line = await session.feed_run(f"{_LINE}[0]")
    return at_line(script, line, said)


def at_line(script: Script, line: int, said: str) -> str:
    lines = script.source.split("\n")
    if script.is_shipped or not 0 < line <= len(lines):
        return said
    return f"{script.name}, line {line}: {lines[line - 1].strip()}\n{said}"


def _adapted(source: str, has_strands: bool) -> str:
    """Each statement first notes its line, since Monty does not say where a script was when it met a limit.

    And some of the prelude's functions stand in for Monty's.
    """
    tree, lines = _parsed(source), _encoded_lines(source)
    edits = [
        (node.lineno, node.col_offset, node.col_offset, f"{_LINE}[0] = {node.lineno}; ")
        for node in _statements(tree)
        if isinstance(node, _PLAIN_STATEMENTS)
    ]
    edits += [
        (call.func.lineno, call.func.col_offset, call.func.end_col_offset or 0, _OWN + name)
        for name, call in _stand_ins(tree, lines, has_strands)
    ]
    for number, begin, end, text in sorted(edits, reverse=True):
        lines[number - 1] = lines[number - 1][:begin] + text.encode() + lines[number - 1][end:]
    return b"\n".join(lines).decode()


def _stand_ins(tree: ast.Module, lines: list[bytes], has_strands: bool) -> Iterator[tuple[str, ast.Call]]:
    """Monty's know nothing of strands, and its `gather` refuses keywords. But only that can be awaited twice."""
    awaited = {node.value for node in ast.walk(tree) if isinstance(node, ast.Await)}
    own = {_name_bound_by(node) for node in ast.walk(tree)}  # A call by such a name may not be of the import.
    for name, call in _calls(tree, leaving_out=own):
        if not _is_in_place(call.func, lines):
            continue
        if name == "asyncio.gather" and (call.keywords or (has_strands and call in awaited)):
            yield "gather", call
        elif name == "random.Random" and has_strands and not (call.args or call.keywords):
            yield "generator", call


def _is_in_place(node: ast.expr, lines: list[bytes]) -> bool:
    """Not if it spans lines. Nor, before Python 3.12, in some f-strings."""
    return lines[node.lineno - 1][node.col_offset : node.end_col_offset] == ast.unparse(node).encode()


def _encoded_lines(source: str) -> list[bytes]:
    """A node's columns count bytes."""
    return [line.encode() for line in source.split("\n")]


def _parsed(source: str) -> ast.Module:
    with suppress(SyntaxError, RecursionError, ValueError):  # Monty may know newer syntax than this Python.
        return ast.parse(source)
    return ast.Module([], [])


def _calls(tree: ast.Module, leaving_out: Container[str | None] = ()) -> Iterator[tuple[str, ast.Call]]:
    """Those of what the script has imported, by full name."""
    imported = {
        alias.asname or alias.name: f"{node.module}.{alias.name}" if isinstance(node, ast.ImportFrom) else alias.name
        for node in ast.walk(tree)
        if isinstance(node, ast.Import | ast.ImportFrom)
        for alias in node.names
        if (alias.asname or alias.name) not in leaving_out
    }
    for call in ast.walk(tree):
        match call:
            case ast.Call(func=ast.Name(id=name)) if name in imported:
                yield imported[name], call
            case ast.Call(func=ast.Attribute(value=ast.Name(id=module), attr=name)) if module in imported:
                yield f"{imported[module]}.{name}", call


def _name_bound_by(node: ast.AST) -> str | None:
    match node:
        case ast.Name(id=name, ctx=ast.Store()) | ast.arg(arg=name):
            return name
        case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name) | ast.ClassDef(name=name):
            return name
    return None


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    """But for a class's fields, among which Monty allows nothing else."""
    for child in ast.iter_child_nodes(node):
        yield from [] if isinstance(node, ast.ClassDef) else [child]
        yield from _statements(child)
