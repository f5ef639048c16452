"""The tools of plugins and MCP servers, under the same rules and in the same ledger as ours."""

from outlast.activities.tools.external.schemas import legalised
from outlast.activities.tools.external.tool import External

__all__ = ["External", "legalised"]
