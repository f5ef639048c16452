"""Rules about shell lines. They catch ordinary spellings of a command; they are not a sandbox."""

from outlast.permissions.shell.checks import check_line, only_reads

__all__ = ["check_line", "only_reads"]
