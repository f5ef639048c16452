"""Where the parser reads a line otherwise than bash does, and could miss a command. `tests/fuzz` looks for more."""

import re
from itertools import pairwise
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Node

_RESERVED = (b"!", b"{", b"}", b"then", b"fi", b"do", b"done", b"esac")


def of(node: "Node") -> str | None:
    match node.type:
        case "command_name" if node.text in _RESERVED:
            return "a block after `!` or `time`"
        case "word" if _begins(rb"\n", node):
            return "a line that begins with a backslash"
        case "word" | "regex" | "string_content" if _hides_a_command(node):
            return "a command inside a word"
        case "command_substitution" if _begins(rb"\s*`.*\\[\\`$]", node):
            return "escapes inside backticks"
        case "variable_assignment" if _begins(rb"\w+=\$\s", node):
            return "a lone dollar sign"
        case "simple_expansion" if _begins(rb"\s*\$\s+\$", node):
            return "a lone dollar sign"
        case "redirected_statement" if _has_words_of_no_command(node):
            return "words after a redirection"
        case "heredoc_redirect" if _hides_one_in_its_document(node):
            return "a command in a here-document"
    return None


def _has_words_of_no_command(statement: "Node") -> bool:
    """In `! a=1 >log make`, the parser takes `make` for more of the target."""
    last = statement.child_by_field_name("body")
    while last and last.type in ("list", "pipeline", "negated_command"):
        last = last.named_children[-1] if last.named_children else None
    return not (last and last.type == "command") and any(map(_has_words, statement.children_by_field_name("redirect")))


def _has_words(redirect: "Node") -> bool:
    """The parser may also cut one target, such as `$a/$b/c`, into pieces that touch."""
    targets = redirect.children_by_field_name("destination")
    is_apart = any(before.end_byte < after.start_byte for before, after in pairwise(targets))
    return is_apart or bool(redirect.children_by_field_name("argument"))


def _hides_one_in_its_document(redirect: "Node") -> bool:
    parts = {child.type: child for child in redirect.children}
    is_quoted = "heredoc_start" in parts and _begins(rb""".*['"\\]""", parts["heredoc_start"])
    return not is_quoted and (_begins(rb".*`", redirect) or _hides_a_command(parts.get("heredoc_body", redirect)))


def _begins(pattern: bytes, node: "Node") -> bool:
    return bool(re.match(pattern, node.text or b"", re.DOTALL))


def _hides_a_command(node: "Node") -> bool:
    """Some substitutions are left as plain text, as in ${a:-`b`}."""
    unread = node.text or b""
    for child in node.named_children:
        unread = unread if child.type == "heredoc_content" else unread.replace(child.text or b"", b"", 1)
    return bool(re.search(rb"`|\$\(", re.sub(rb"\\.", b"", unread)))
