"""Shell commands."""

from outlast.activities.tools.shell.bash import Bash
from outlast.activities.tools.shell.process import Process

__all__ = ["Bash", "Process"]
