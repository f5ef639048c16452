"""Reading and changing files."""

from outlast.activities.tools.files.changing import ApplyPatch, Edit, Write
from outlast.activities.tools.files.read import Read

__all__ = ["ApplyPatch", "Edit", "Read", "Write"]
