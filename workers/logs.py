"""Logging for long-lived processes."""

import logging


def log_to_stderr() -> None:
    logging.basicConfig(format="%(asctime)s %(process)d %(levelname)s %(name)s: %(message)s", level=logging.WARNING)
