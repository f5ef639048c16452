"""Shell commands."""

from outlast.activities.tools.shell.bash import Bash

__all__ = ["Bash"]
