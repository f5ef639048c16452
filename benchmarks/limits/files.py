"""The tools that read, search and change files, and the snapshots."""

import base64
import io
import os
import re
import struct
import subprocess
import sys
import zlib
from pathlib import Path

from PIL import Image

from benchmarks.limits.common import lines, says, sent, sparse
from tests.support.scripts import bash, call


def _read(name, **more):
    return call("read", filePath=name, **more)


def _edit(name, old, new, **more):
    return call("edit", filePath=name, oldString=old, newString=new, **more)


def _png(side, rows):
    """Black. It is made row by row, so that the memory which is measured is outlast's."""

    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    packer = zlib.compressobj(1)
    data = b"".join(packer.compress(bytes(1 + 3 * side)) for _ in range(rows)) + packer.flush()
    header = struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", data) + chunk(b"IEND", b"")


def _image_sent(lab):
    data = base64.b64decode(re.search(r"data:image/\w+;base64,([^']+)", sent(lab))[1])
    assert len(data) <= 3_750_000
    return Image.open(io.BytesIO(data))


async def read_text(lab):
    sparse(lab, "huge", lines(5000).encode())
    lab.write("long", lines(1500))
    huge, long = await lab.results(_read("huge"), _read("long"))
    says(huge, "Read on with offset")
    assert len(huge) < 52_000 and long.endswith("1500: line 1499 of some text")


async def read_pdf(lab):
    sparse(lab, "huge.pdf", b"%PDF-1.4\n")
    lab.write("long.pdf", pdf := b"%PDF-1.4\n" + os.urandom(3_700_000))
    says((await lab.results(_read("huge.pdf"), _read("long.pdf")))[0], "3,750,000 bytes")
    says(sent(lab), base64.b64encode(pdf).decode())


async def image_past_the_limits(lab):
    sparse(lab, "huge.png", _png(1, 1))
    lab.write("wide.png", _png(10_000, 1))
    lab.write("wider.png", _png(200_000, 1))
    huge, *wide = await lab.results(_read("huge.png"), _read("wide.png"), _read("wider.png"))
    says(huge, "30,000,000 bytes")
    for text in wide:
        says(text, "80,000,000 pixels")


async def image_of_many_pixels(lab):
    lab.write("a.png", _png(8900, 8900))
    says(await lab.result(_read("a.png")), "scaled down from 8900")
    assert _image_sent(lab).size == (2000, 2000)


async def image_of_many_bytes(lab):
    Image.frombytes("RGB", (2500, 2500), os.urandom(3 * 2500**2)).save(lab.folder / "a.png", compress_level=0)
    says(await lab.result(_read("a.png")), "scaled down from 2500")
    assert _image_sent(lab).size == (2000, 2000)


async def edit_a_large_file(lab):
    sparse(lab, "huge", b"text")
    lab.write("long", text := lines(700_000))
    huge, long = await lab.results(_edit("huge", "text", "x"), _edit("long", "line 600000 ", "x "))
    says(huge, "20,000,000 bytes")
    says(long, "600001: x of some text")
    assert lab.read("long") == text.replace("line 600000 ", "x ")


async def edit_that_would_make_a_huge_file(lab):
    lab.write("a", text := lines(100_000))
    says(await lab.result(_edit("a", "some", "x" * 100_000, replaceAll=True)), "20,000,000 bytes")
    assert lab.read("a") == text


async def edit_every_other_line(lab):
    texts = {str(count): lines(count, "line {0}\nold {0}\n") for count in (2400, 9900, 100_000)}
    for name, text in texts.items():
        lab.write(name, text)
    told = await lab.results(*(_edit(name, "old", "new", replaceAll=True) for name in texts))
    for (name, text), said in zip(texts.items(), told, strict=True):
        says(said, f"[{int(name) - 60:,} more changed lines")
        assert lab.read(name) == text.replace("old", "new")


async def edit_with_syntax_checked(lab):
    lab.write("long.py", lines(40_000, "value_{0} = {0}\n"))
    lab.write("longer.py", lines(400_000, "value_{0} = {0}\n"))
    long, longer = await lab.results(*(_edit(name, "_7 = 7", "_7 = (7") for name in ("long.py", "longer.py")))
    says(long, "syntax error")
    assert longer.startswith("Edited") and "syntax" not in longer


async def edit_among_many_syntax_errors(lab):
    lab.write("a.js", "let first = 1;\n" + lines(10_000, "let a{0} = 1;\nlet b{0} = ;\n"))
    one, many = await lab.results(_edit("a.js", "first", "second"), _edit("a.js", "= 1", "= 2", replaceAll=True))
    assert one.startswith("Edited") and many.startswith("Edited") and "syntax" not in one + many


async def search_many_files(lab):
    for number in range(5000):
        lab.write(f"{number % 50}/{number}.txt", "hit\n" * 200)
    names, first, most = await lab.results(
        call("glob", pattern="**/*.txt"), call("grep", pattern="hit"), call("grep", pattern="hit", limit=10**9)
    )
    says(names, "1 to 100 are shown, of 5,000 files")
    says(first, "1 to 100 are shown, of 1,000,000 matching lines")
    says(most, "1 to 1000 are shown")


async def search_a_huge_line(lab):
    subprocess.run("{ printf hit; yes | tr -d '\\n' | head -c 300000000; } >a", shell=True, cwd=lab.folder, check=True)
    lab.write("b", "x" * 5_000_000 + "hit")
    found = await lab.result(call("grep", pattern="hit"))
    says(found, "a:1:[Omitted long line", "xxxhit")
    assert len(found) < 1000


async def search_far_into_the_results(lab):
    lab.write("a", "hit\n" * 1_000_000)
    says(await lab.result(call("grep", pattern="hit", offset=999_990)), "a:1000000:hit")


async def language_server(lab):
    server = Path(__file__).parents[2] / "tests/extensions/slow_language_server.py"
    lab.configure(lsp={"slow": {"command": [sys.executable, str(server), "versions"], "extensions": [".slow"]}})
    lab.write("long.slow", "good, promptly\n" + lines(70_000))
    lab.write("longer.slow", "good, promptly\n" + lines(700_000))
    sparse(lab, "huge.slow", b"word")
    await lab.run(
        _edit("long.slow", "good", "bad"),
        _edit("longer.slow", "good", "bad"),
        call("lsp", operation="hover", filePath="huge.slow", line=1),
    )
    long, longer, huge = lab.told
    says(long, "a bad word")
    says(longer, "not checked", "2,000,000 bytes")
    says(huge, "2,000,000 bytes")


async def snapshot_of_large_files(lab):
    sparse(lab, "tracked", size=50_000_000)
    lab.commit_all()
    sparse(lab, "huge")
    sparse(lab, "large", size=9_000_000)
    job = await lab.run(bash("for name in tracked huge large; do echo more >>$name; done"))
    says(str(await job.diff_gaps()), "huge")
    await job.undo(partial=True)
    assert [(lab.folder / name).stat().st_size for name in ("tracked", "large")] == [50_000_000, 9_000_000]


async def snapshot_of_too_many_bytes(lab):
    for number in range(2000):
        sparse(lab, str(number), size=9_000_000)
    says(str(await (await lab.run(bash("touch new"))).diff_gaps()), "1,000,000,000 bytes")


async def snapshot_of_too_many_files(lab):
    """They are links, which are made ten times as fast."""
    for folder in range(21):
        first = lab.write(f"{folder}/first")
        for number in range(10_000):
            os.link(first, f"{first}{number}")
    says(str(await (await lab.run(bash("touch new"))).diff_gaps()), "200,000 files")
