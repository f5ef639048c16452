"""Large input is refused or cut with its cause, and costs little. `benchmarks/limits` tries it at full size."""

import difflib
import io
import random

import pytest
from PIL import Image

from outlast.activities import images
from outlast.activities.tools.files import comparing
from outlast.activities.tools.search import ripgrep
from outlast.base.errors import UsageError
from tests.support.scripts import call

pytestmark = pytest.mark.direct


def lines(count, form):
    return "".join(map(form.format, range(count)))


def edit(name, old, new):
    return call("edit", filePath=name, oldString=old, newString=new, replaceAll=True)


@pytest.mark.parametrize("old", ["a b", "a  b"], ids=["exact", "loose"])
async def test_an_edit_that_would_make_a_huge_file_is_refused(lab, old):
    lab.write("f", text := "a b\n" * 300)
    assert "over 20,000,000 bytes" in await lab.result(edit("f", old, "x" * 100_000)) and lab.read("f") == text


def test_a_diff_is_the_one_that_difflib_gives():
    chance = random.Random(1)
    for _ in range(200):
        old = chance.choices("abcdefgh", k=chance.randrange(30))
        new = [item for line in old or "z" for item in chance.choice([[line]] * 8 + [[], [line, "x"]])]
        assert list(comparing.unified(old, new, "f")) == list(difflib.unified_diff(old, new, "f", "f"))


@pytest.mark.timeout(15)
def test_a_diff_of_many_changes_is_made_in_time():
    old, new = (lines(9000, f"line {{0}}\n{word} {{0}}\n").splitlines() for word in ("old", "new"))
    assert [line[1:] for line in comparing.unified(old, new, "f") if line[0] == "+"][1:] == new[1::2]


@pytest.mark.timeout(30)
@pytest.mark.slow
async def test_an_edit_among_many_syntax_errors_is_judged_in_time(lab):
    lab.write("a.js", lines(10_000, "let a{0} = 1;\nlet b{0} = ;\n"))
    assert (await lab.result(edit("a.js", "= 1", "= 2"))).endswith("to 19999.]")


async def test_grep_leaves_out_a_huge_line_and_finds_a_late_page(lab, monkeypatch):
    monkeypatch.setattr(ripgrep, "_LINE_BYTES", 1000)
    lab.write("huge", "hit" * 1000)
    lab.write("many", lines(50, "hit {}\nbetween\n"))
    huge, late = await lab.results(
        call("grep", pattern="hit", path="huge"), call("grep", pattern="hit", path="many", offset=49, context=3)
    )
    assert huge.startswith("huge:1:[Omitted long line")
    assert late.startswith("many-98-between\nmany:99:hit 49\nmany-100-between\n[50 to 50")


async def test_a_result_of_many_short_lines_is_cut_and_saved(lab):
    lab.configure(tool_output={"max_lines": 10})
    lab.write(".opencode/skills/long/SKILL.md", "---\nname: long\ndescription: Long.\n---\n" + lines(100, "{}\n"))
    told = (await lab.result(call("skill", name="long"))).split("\n")
    assert told[:5] == list("01234") and told[6:9] == ["97", "98", "99"] and len(told) == 11
    assert "\n50\n" in lab.read(told[5].rpartition(" ")[2].rstrip("]"))


async def test_a_file_that_is_too_large_for_a_language_server_is_named_as_that(lab):
    lab.configure(lsp={"any": {"command": ["false"], "extensions": [".any"]}})
    lab.write("a.any", "old\n" + "x" * 2_000_000)
    told = await lab.results(edit("a.any", "old", "new"), call("lsp", operation="documentSymbol", filePath="a.any"))
    assert all("over 2,000,000 bytes" in text for text in told)


async def test_a_templates_output_of_many_short_lines_is_cut(lab):
    lab.configure(tool_output={"max_lines": 10}, command={"count": {"template": "!`seq 100`"}})
    lab.script()
    await lab.finish(await lab.start(command="count"))
    assert "\n5\n[Cut here, from 291 bytes in 100 lines.]\n96\n" in lab.model.requests[-1].contents("user")[0]


async def test_a_templates_command_that_prints_without_end_is_ended(lab):
    lab.configure(command={"flood": {"template": "!`yes`"}})
    with pytest.raises(UsageError, match="`yes` printed over 20,000,000 bytes"):
        await lab.start(command="flood")


def test_an_image_is_scaled_and_turned_upright_and_too_many_pixels_are_named(monkeypatch):
    (exif := Image.Exif())[0x0112] = 6
    Image.new("RGB", (4000, 40)).save(photo := io.BytesIO(), "JPEG", exif=exif)
    assert Image.open(io.BytesIO(images.fit(photo.getvalue())[1])).size == (20, 2000)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10)
    with pytest.raises(images.Unreadable, match="it has over 80,000,000 pixels"):
        images.fit(photo.getvalue())
