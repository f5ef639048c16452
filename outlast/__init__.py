"""outlast: a coding agent for long jobs. Programs use `outlast.clients.sdk`; every other module is internal."""

__version__ = "0.2.0"
