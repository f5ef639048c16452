"""What is piped into a command."""

import os
import select
import stat
import sys
from collections.abc import Callable

from outlast.base.errors import UsageError

_FIRST_SECONDS = 3
_LATER_SECONDS = 20
_BYTES_A_CHARACTER = 4


def all_of_it(most_characters: int) -> str:
    """To its end, however long that takes."""
    return _read(most_characters, None, lambda _: None)


def beside_a_prompt(most_characters: int, warn: Callable[[str], None]) -> str:
    """A pipe may only have been inherited, and never close. So it is read for as long as something comes."""
    if sys.stdin is None or sys.stdin.isatty():
        return ""
    descriptor = sys.stdin.fileno()
    # A file that has been read in part is another program's, as in `while read line; do outlast run ...; done <list`.
    if stat.S_ISREG(os.fstat(descriptor).st_mode) and os.lseek(descriptor, 0, os.SEEK_CUR):
        return ""
    return _read(most_characters, _FIRST_SECONDS, warn)


def _read(most_characters: int, seconds: float | None, warn: Callable[[str], None]) -> str:
    descriptor, data = sys.stdin.fileno(), bytearray()
    while len(data) <= most_characters * _BYTES_A_CHARACTER:
        if not select.select([descriptor], [], [], seconds)[0]:
            without = "the rest of it" if data else "it"
            warn(
                f"Nothing came on standard input for {seconds} s, so the job goes on without {without}. "
                "To wait for it, add - after the prompt. To ignore it, add </dev/null."
            )
            break
        try:
            piece = os.read(descriptor, 65536)
        except OSError:  # It is closed, or open only for writing, as under nohup.
            break
        if not piece:
            break
        data += piece
        seconds = seconds and _LATER_SECONDS
    text = data.decode("utf-8-sig", errors="replace")
    if len(text) > most_characters:
        raise UsageError(
            f"Standard input is over {most_characters:,} characters. Put it in a file, and name that file."
        )
    return text
