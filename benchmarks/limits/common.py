"""What the cases share."""

import os

from outlast.base.errors import OutlastError

HUGE = 20_000_000_000
WIDE_WINDOW = {"context": 2_000_000}
"""So that it is the limit which cuts, and not the model's window."""


def sparse(lab, name, start=b"", size=HUGE):
    os.truncate(path := lab.write(name, start), size)
    return path


def lines(count, form="line {} of some text\n"):
    return "".join(map(form.format, range(count)))


def says(text, *words):
    assert all(word in text for word in words), f"Expected {words} in: {text[:300]} ... {text[300:][-300:]}"


async def refused(action, *words):
    try:
        await action
    except OutlastError as error:
        assert len(str(error)) < 2000, "The message repeats the input."
        says(str(error), *words)
    else:
        raise AssertionError(f"Nothing was refused. Expected: {words}")


def sent(lab):
    """All that the latest request holds."""
    return str(lab.model.requests[-1].body["messages"])
