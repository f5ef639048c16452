"""Logging for long-lived processes."""

import logging
from collections.abc import Callable


def log_to_stderr(about: Callable[[], tuple[str, str]] = lambda: ("", "")) -> None:
    """`about` gives the ids of the session and the trace at hand."""

    def add_ids(record: logging.LogRecord) -> bool:
        record.ids = "".join(
            f" {name}={value}" for name, value in zip(("session", "trace"), about(), strict=True) if value
        )
        return True

    handler = logging.StreamHandler()
    handler.addFilter(add_ids)
    shape = "%(asctime)s %(process)d %(levelname)s %(name)s%(ids)s: %(message)s"
    logging.basicConfig(format=shape, level=logging.WARNING, handlers=[handler], force=True)
