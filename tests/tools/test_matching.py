from pathlib import Path

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from outlast.activities.tools.base import ToolError
from outlast.activities.tools.files.document import Document
from outlast.activities.tools.files.matching import replace

LINES = st.lists(st.text("ab \t", max_size=4), min_size=1, max_size=6)


def edited(text, old, new):
    return replace(Document(text), old, new, everywhere=False)[0]


@pytest.mark.parametrize(
    ("text", "old", "new", "expected"),
    [
        ("a  =  1\n", "a = 1", "a = 2", "a = 2\n"),
        ("    if x:\n        y()\n", "if x:\n    y()", "if z:\n    y()", "    if z:\n        y()\n"),
        ("\tif x:\n\t\ty()\n", "    if x:\n        y()", "    if x:\n        z()", "\tif x:\n\t\tz()\n"),
        ("x  \ny\n", "x\ny", "z", "z\n"),
        ("a\r\nb\nc\r\n", "b", "B", "a\r\nB\nc\r\n"),
        ("price: $1 \\d\n", "$1 \\d", "\\1 $&", "price: \\1 $&\n"),
    ],
)
def test_whitespace_may_differ_and_the_file_keeps_its_own(text, old, new, expected):
    assert edited(text, old, new) == expected


@pytest.mark.parametrize(("text", "old"), [("aaa", "aa"), ("if x:\n    y()\n", "if x:\ny()"), ("ab\n", "a b")])
def test_an_ambiguous_or_different_text_is_refused(text, old):
    with pytest.raises(ToolError):
        edited(text, old, "new")


@given(LINES, LINES)
def test_an_edit_replaces_only_what_equals_the_old_text_apart_from_whitespace(lines, wanted):
    text, old = "\n".join(lines), "\n".join(wanted)
    assume(old)
    try:
        before, after = edited(text, old, "#").split("#")
    except ToolError:
        return
    assert "".join((before + old + after).split()) == "".join(text.split())


@given(st.binary().filter(lambda data: b"\0" not in data))
def test_any_text_file_encodes_back_to_its_own_bytes(data):
    document = Document.of(data, Path("f"))
    assert document.encode(document.text) == data
