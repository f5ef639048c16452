"""Reading the web."""

from outlast.activities.tools.web.tool import WebFetch

__all__ = ["WebFetch"]
