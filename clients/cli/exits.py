"""Exit codes. Programs rely on them."""

from enum import IntEnum


class Exit(IntEnum):
    DONE = 0
    FAILED = 1
    USAGE = 2
    NEEDS_A_PERSON = 3
