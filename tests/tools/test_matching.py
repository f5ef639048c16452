from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from outlast.activities.tools.base import ToolError
from outlast.activities.tools.files import patches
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


def patched(text, *lines):
    (patch,) = patches.parse("\n".join(["*** Begin Patch", "*** Update File: f", *lines, "*** End Patch"]))
    return patches.apply(Document(text), patch)


@pytest.mark.parametrize(
    ("near", "exact", "anchor"),
    [
        ("def save_all", "def save", "def save"),
        ("def save(x)", "def save", "def save"),
        ("def save?", "def save(x)", "def save"),
        ("  def save", "def save", "def save"),
        ("def save", "  def save", "  def save"),
        ("def  save", "def save", "def save"),
    ],
)
def test_an_anchor_is_the_line_that_is_most_like_it(near, exact, anchor):
    assert (
        patched(f"{near}\n old\n{exact}\n old\n", f"@@ {anchor}", "- old", "+ new") == f"{near}\n old\n{exact}\n new\n"
    )


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("def save_all\n old\n", ["@@ def save", "- old", "+ new"]),
        ("def save\n old\nmark\ndef save(x)\n old\n", ["-mark", "+marked", "@@ def save", "- old", "+ new"]),
        ("old = 1\nmark\n    old = 1\n", ["-mark", "+marked", "@@", "-old = 1", "+new = 1"]),
    ],
)
def test_a_near_match_does_not_stand_in_for_another_name_or_for_one_that_is_out_of_order(text, lines):
    with pytest.raises(ToolError):
        patched(text, *lines)


@given(LINES, LINES, st.lists(st.text("ab ", min_size=1, max_size=3).filter(str.strip), min_size=1, max_size=2))
def test_where_the_exact_text_exists_nothing_else_is_changed(before, after, old):
    text, wanted = "".join(f"{line}\n" for line in (*before, *old, *after)), "".join(f"{line}\n" for line in old)
    for change in (lambda: edited(text, wanted, "X\n"), lambda: patched(text, *(f"-{line}" for line in old), "+X")):
        with suppress(ToolError):
            assert change().replace("X\n", wanted) == text
