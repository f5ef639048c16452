"""`write` replaces only content that the model has seen."""

import pytest

from tests.support.scripts import bash, call

pytestmark = pytest.mark.direct

TEXT = "".join(f"line {number}\n" for number in range(1, 7))


def read(path="f", **window):
    return call("read", filePath=path, **window)


def write(path="f", content="new\n"):
    return call("write", filePath=path, content=content)


def edit(old, new):
    return call("edit", filePath="f", oldString=old, newString=new)


def move():
    return call("apply_patch", patchText="*** Begin Patch\n*** Update File: g\n*** Move to: h\n*** End Patch")


@pytest.fixture(autouse=True)
def _files(lab):
    lab.write("f", TEXT)
    lab.write("g", TEXT)
    (lab.folder / "link").symlink_to("f")


@pytest.mark.parametrize(
    ("steps", "said"),
    [
        ([write()], "have not read it"),
        ([read("g"), write()], "have not read it"),
        ([[read(), write()]], "have not read it"),
        ([read(limit=3), write()], "only part"),
        ([read(limit=2), read(offset=4), write()], "only part"),
        ([edit("line 2", "two"), write()], "only part"),
        ([read(), bash("echo more >>f"), write()], "has changed since"),
        ([read(), bash("echo more >>f"), edit("line 2", "two"), write()], "has changed since"),
        ([read(), write(content="mine\n"), bash("cp g f"), write()], "has changed since"),
        ([bash("seq -s. 2000 >f"), read(), write()], "only part"),
    ],
)
async def test_what_it_has_not_seen_stays(lab, steps, said):
    await lab.run(*steps)
    assert said in lab.told[-1] and lab.read("f") != "new\n"


@pytest.mark.parametrize(
    "steps",
    [
        [read(), write()],
        [read("link"), write("./f")],
        [read(offset=3), read(limit=3), write()],
        [read(), [write(content="first\n"), write()]],
        [read(), edit("line 2", "two"), edit("line 3", "three"), write()],
        [read(), bash("touch f; chmod 600 f"), write()],
        [read(), bash("echo more >>f"), write(), read(), write()],
        [read("g"), move(), write("h"), bash("mv h f")],
        [bash(": >f"), write()],
    ],
)
async def test_what_it_has_seen_or_written_can_be_replaced(lab, steps):
    await lab.run(*steps)
    assert lab.read("f") == "new\n"


async def test_a_file_that_came_with_the_prompt_has_been_seen(lab):
    await lab.run([write(), write("g")], files=[lab.folder / "f"])
    assert (lab.read("f"), lab.read("g")) == ("new\n", TEXT)


async def test_a_formatters_changes_do_not_count_as_someone_elses(lab):
    lab.configure(formatter={"upper": {"command": ["sed", "-i.bak", "s/o/O/", "$FILE"], "extensions": [".txt"]}})
    await lab.run(write("a.txt", "one\n"), write("a.txt", "two\n"))
    assert lab.read("a.txt") == "twO\n"


async def test_a_later_prompt_remembers_what_was_read_and_notices_the_persons_edit(lab):
    job = await lab.run([read(), read("g")], "Read.", [write(), write("g")])
    lab.write("g", "the person's\n")
    await lab.finish(await lab.start("more", session=job.id))
    assert (lab.read("f"), lab.read("g")) == ("new\n", "the person's\n")
