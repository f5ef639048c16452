"""Errors whose message is written for the person who will read it."""


class OutlastError(Exception):
    """Something went wrong, and the message names the cause."""


class UsageError(OutlastError):
    """The request cannot be carried out as given. Nothing was changed."""


class ConfigError(UsageError):
    """The configuration is wrong or incomplete."""
