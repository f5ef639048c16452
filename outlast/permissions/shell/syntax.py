"""A shell line, taken apart into the commands and redirections that it would run."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from tree_sitter import Language, Node

_SUBSHELLS = ("subshell", "command_substitution", "process_substitution", "pipeline")
_DECLARATIONS = ("declaration_command", "unset_command")
_MOST_DEPTH = 200
# The parser reads `r\<newline>m` as two words, and the shell as one.
_SPLIT_WORD = re.compile(r"\S\\\n\S")


@dataclass(frozen=True)
class Word:
    text: str
    """Without quotes. `$HOME` stands as `~`; any other expansion as it was written."""
    known: bool = True
    """False if only running the line would tell its value."""


@dataclass(frozen=True)
class Command:
    assignments: tuple[str, ...]
    words: tuple[Word, ...]
    written: str


@dataclass(frozen=True)
class Redirection:
    target: Word
    writes: bool


@dataclass(frozen=True)
class Unfamiliar:
    what: str


Piece = Command | Redirection | Unfamiliar | Literal["enter subshell", "leave subshell"]


def parse(line: str) -> list[Piece]:
    """In the order in which they would run."""
    from tree_sitter import Parser  # Clients import this package, and most never parse a line.

    root = Parser(_bash()).parse(line.encode()).root_node
    pieces = list(_walk(root, 0))
    if root.has_error:
        pieces.append(Unfamiliar("syntax that could not be parsed"))
    if _SPLIT_WORD.search(line):
        pieces.append(Unfamiliar("a word that is split over two lines"))
    return pieces


@cache
def _bash() -> "Language":
    import tree_sitter_bash
    from tree_sitter import Language

    return Language(tree_sitter_bash.language())


def _walk(node: "Node", depth: int) -> Iterator[Piece]:
    if depth > _MOST_DEPTH:
        yield Unfamiliar("very deep nesting")
        return
    if node.type in _SUBSHELLS:
        yield "enter subshell"
    for child in node.named_children:
        yield from _walk(child, depth + 1)
    if node.type in _SUBSHELLS:
        yield "leave subshell"
    yield from _meaning(node)


def _meaning(node: "Node") -> Iterator[Piece]:
    if node.type == "command":
        yield _command(node)
    elif node.type in _DECLARATIONS:
        yield Command((), tuple(Word(_text(child)) for child in node.children), _text(node))
    elif node.type == "file_redirect" and (target := node.child_by_field_name("destination")):
        operator = next(child.type for child in node.children if not child.is_named)
        if target.type != "process_substitution" and not (
            operator.endswith("&") and _text(target).strip("-0123456789") == ""
        ):
            yield Redirection(_word(target), writes=">" in operator)
    elif node.type == "heredoc_redirect":
        quoted = any(
            child.type == "heredoc_start" and re.search(r"""['"\\]""", _text(child)) for child in node.children
        )
        if not quoted and "`" in _text(node):
            yield Unfamiliar("backticks in a here-document")


def _command(node: "Node") -> Command:
    assignments = tuple(_text(child) for child in node.children if child.type == "variable_assignment")
    words = [*node.children_by_field_name("name"), *node.children_by_field_name("argument")]
    statement = _statement(node)
    # The parser takes the words after a redirection for more of its target: `git >log push`.
    for redirect in statement.children_by_field_name("redirect") if statement != node else ():
        words += redirect.children_by_field_name("destination")[1:] + redirect.children_by_field_name("argument")
    return Command(assignments, tuple(map(_word, words)), _text(statement))


def _statement(command: "Node") -> "Node":
    """The command with its redirections, which the parser hangs on the whole list or pipeline that it ends."""
    node = command
    while node.parent and node.parent.type in ("list", "pipeline", "negated_command") and not node.next_named_sibling:
        node = node.parent
    return node.parent if node.parent and node.parent.type == "redirected_statement" else command


def _word(node: "Node") -> Word:
    text = _text(node)
    if node.type in ("word", "number"):
        return Word(re.sub(r"\\(.)", r"\1", text))
    if node.type == "string_content":
        return Word(re.sub(r'\\([$`"\\])', r"\1", text))
    if node.type == "raw_string":
        return Word(text[1:-1])
    if text in ("$HOME", "${HOME}", "$PWD", "${PWD}"):
        return Word("~" if "HOME" in text else ".")
    if node.type in ("command_name", "concatenation", "string"):
        return _joined(node)
    return Word(text, known=False)


def _joined(node: "Node") -> Word:
    """What lies between the parts counts too: a string's line breaks belong to none of them."""
    source, text, known, position = node.text or b"", "", True, 0
    for child in node.children:
        part = Word("") if child.type == '"' else _word(child) if child.is_named else Word(_text(child))
        text += source[position : child.start_byte - node.start_byte].decode(errors="replace") + part.text
        known, position = known and part.known, child.end_byte - node.start_byte
    braces = node.type == "concatenation" and re.search(r"\{.*,.*\}", text)
    return Word(text, known and not braces)


def _text(node: "Node") -> str:
    return (node.text or b"").decode(errors="replace")
