"""Cases of one test that are too costly to run all every time."""

import pytest


def first_of(names, cases, usual=1, **options):
    """As `parametrize`. The cases after the first so many need `--slow`."""
    values = [case if isinstance(names, tuple) else (case,) for case in cases]
    marks = [[] if place < usual else pytest.mark.slow for place in range(len(values))]
    return pytest.mark.parametrize(
        names, [pytest.param(*case, marks=mark) for case, mark in zip(values, marks, strict=True)], **options
    )
