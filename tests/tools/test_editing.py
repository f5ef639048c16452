"""write, edit and apply_patch."""

import os

import pytest

from tests.support.lab import calls_of
from tests.support.scripts import call

pytestmark = pytest.mark.direct


def edit(old, new, path="f", **more):
    return call("edit", filePath=path, oldString=old, newString=new, **more)


def patch(*lines):
    return call("apply_patch", patchText="\n".join(["*** Begin Patch", *lines, "*** End Patch"]))


async def test_a_crlf_file_keeps_its_endings_whichever_tool_changes_it(lab):
    for name in "abc":
        lab.write(name, "one\r\ntwo\r\n")
    await lab.results(
        edit("one\ntwo", "1\n2\n3", "a"),
        call("write", filePath="b", content="1\n2\n3\n"),
        patch("*** Update File: c", "-one", "-two", "+1", "+2", "+3"),
        files=[lab.folder / "b"],
    )
    assert [lab.read(name) for name in "abc"] == ["1\r\n2\r\n3\r\n"] * 3


async def test_an_edit_that_would_change_no_byte_is_an_error(lab):
    lab.write("f", "one\r\ntwo\r\n")
    assert (await lab.result(edit("one\r\ntwo", "one\ntwo"))).startswith("Error:")


async def test_bytes_outside_an_edit_stay_as_they_were(lab):
    latin, marked = lab.write("latin", b"caf\xe9\nx = 1\n"), lab.write("marked", b"\xef\xbb\xbfold\n")
    wide = lab.write("wide", "x = 1\n".encode("utf-16"))
    results = await lab.results(
        edit("x = 1", "x = 2", "latin"),
        call("write", filePath="marked", content="new\n"),
        edit("x = 2", "x = 'ü'", "latin"),
        edit("x", "y", "wide"),
        files=[marked],
    )
    assert (latin.read_bytes(), marked.read_bytes()) == (b"caf\xe9\nx = 2\n", b"\xef\xbb\xbfnew\n")
    assert "only ASCII" in results[2] and "not UTF-8" in results[3]
    assert wide.read_text("utf-16") == "x = 1\n"


async def test_links_modes_and_owners_survive(lab):
    script = lab.write("real.sh", "old\n")
    script.chmod(0o755)
    owner = 12345 if os.geteuid() == 0 else os.geteuid()
    os.chown(script, owner, -1)
    (lab.folder / "link").symlink_to("real.sh")
    os.link(lab.write("first", "old\n"), lab.folder / "second")
    await lab.run(
        call("read", filePath="link"), [call("write", filePath="link", content="new\n"), edit("old", "new", "first")]
    )

    assert (lab.folder / "link").is_symlink() and lab.read("real.sh") == "new\n"
    assert (script.stat().st_mode & 0o777, script.stat().st_uid) == (0o755, owner)
    assert lab.read("second") == "new\n"


async def test_an_edit_with_invented_content_changes_nothing_and_shows_the_real_text(lab):
    source = "int f() {\n    launch();\n    return 1;\n}\n"
    lab.write("f", source)
    result = await lab.result(edit("int f() {\n    invented();\n    return 1;\n}", "gone"))
    assert lab.read("f") == source and "2:     launch();" in result


async def test_several_matches_are_an_error_unless_all_are_meant(lab):
    lab.write("f", "x\ny\nx\n")
    results = await lab.results(edit("x", "z"), edit("x", "z", replaceAll=True))
    assert "lines 1, 3" in results[0] and lab.read("f") == "z\ny\nz\n"


@pytest.mark.direct(False)
async def test_two_sessions_that_edit_one_file_at_once_lose_no_update(lab):
    lab.write("f", "".join(f"{who}{n} old\n" for who in "ab" for n in range(8)))
    lab.script(**{who: [[edit(f"{who}{n} old", f"{who}{n} new") for n in range(8)]] for who in "ab"})
    for job in [await lab.start(who) for who in "ab"]:
        await lab.finish(job)
    assert lab.read("f").count("new") == 16


async def test_a_patch_adds_changes_moves_and_deletes(lab):
    lab.write("keep.py", "def a():\n    return 1\n\ndef b():\n    return 1\n")
    lab.write("from.sh", "echo old").chmod(0o755)
    lab.write("gone", "x")
    lines = ["*** Add File: pkg/new.py", "+x = 1", "*** Update File: keep.py", "@@ def b():", "-    return 1"]
    lines += ["+    return 2", "*** Update File: from.sh", "*** Move to: to.sh", "-echo old", "+echo new"]
    job = await lab.run(patch(*lines, "*** Delete File: gone"))

    assert lab.read("keep.py") == "def a():\n    return 1\n\ndef b():\n    return 2\n"
    assert [lab.read(name) for name in ("pkg/new.py", "to.sh", "from.sh", "gone")] == [
        "x = 1\n",
        "echo new",
        None,
        None,
    ]
    assert os.access(lab.folder / "to.sh", os.X_OK)
    assert "+    return 2" in (await calls_of(job))[0].state.metadata["diff"]


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        (["*** Update File: f", "-absent", "+x"], "does not match"),
        (["*** Add File: f", "+x"], "exists already"),
        (["*** Delete File: missing"], "no file"),
        (["*** Update File: f", "no prefix"], "neither a space"),
    ],
)
async def test_a_patch_with_one_bad_section_applies_none(lab, lines, words):
    lab.write("f", "text\n")
    assert words in await lab.result(patch("*** Add File: other", "+x", *lines))
    assert [path.name for path in lab.folder.iterdir()] == ["f"] and lab.read("f") == "text\n"


async def test_paths_that_cannot_be_written_give_errors(lab):
    lab.write("folder/f")
    paths = ["folder", "folder/f/below", "x" * 5000]
    results = await lab.results(*(call("write", filePath=path, content="x") for path in paths))
    assert all(text.startswith("Error:") for text in results)
    assert sorted(path.name for path in lab.folder.rglob("*")) == ["f", "folder"]
