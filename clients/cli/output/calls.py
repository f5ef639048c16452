"""A tool call's result in a few lines."""

from collections.abc import Iterator

from rich.text import Text

from outlast.clients.cli.output.terminal import styled
from outlast.contracts.transcript import Todo, ToolCompleted, ToolFailed, ToolPart

_DIFF_LINES = 40
_OUTPUT_LINES = 8
_LINE_WIDTH = 300
_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}
_TODO_MARKS = {"pending": "[ ]", "in_progress": "[>]", "completed": "[x]", "cancelled": "[-]"}


def heading(part: ToolPart) -> Text:
    title = getattr(part.state, "title", None) or ""
    return styled(("● ", "cyan"), (part.tool, "bold"), f" {title}")


def result_lines(part: ToolPart, *, streamed: bool) -> Iterator[Text]:
    """`streamed`: the command's output has been shown as it came."""
    state = part.state
    if isinstance(state, ToolFailed):
        yield from _excerpt(state.error.splitlines(), _OUTPUT_LINES, "red")
    if not isinstance(state, ToolCompleted):
        return
    if isinstance(diff := state.metadata.get("diff"), str) and diff:
        lines = diff.splitlines()
        one_file = sum(line.startswith("+++ ") for line in lines) == 1
        yield from _excerpt(lines[2:] if one_file and lines[0].startswith("--- ") else lines, _DIFF_LINES, None)
    elif isinstance(todos := state.metadata.get("todos"), list):
        yield from map(todo_line, map(Todo.model_validate, todos))
    elif part.tool == "bash":
        *output, ending = state.output.splitlines() or [""]
        output = [] if streamed else [line for line in output if line.strip()]
        if len(output) > _OUTPUT_LINES:
            yield styled((f"… {len(output) - _OUTPUT_LINES} earlier lines", "dim"))
        yield from _excerpt(output[-_OUTPUT_LINES:], _OUTPUT_LINES, "dim")
        if state.metadata.get("exit") != 0:
            yield styled((ending, "dim" if state.metadata.get("background") else "red"))


def todo_line(todo: Todo) -> Text:
    return styled((f"{_TODO_MARKS[todo.status]} {todo.content}", "" if todo.status == "in_progress" else "dim"))


def diff_line(line: str) -> Text:
    return styled((line, _DIFF_STYLES.get(line[:1], "")))


def _excerpt(lines: list[str], most: int, style: str | None) -> Iterator[Text]:
    for line in lines[:most]:
        yield styled((line[:_LINE_WIDTH], style or _DIFF_STYLES.get(line[:1], "dim")))
    if len(lines) > most:
        yield styled((f"… {len(lines) - most} more lines", "dim"))
