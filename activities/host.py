"""What activities have at hand in the process that runs them."""

from dataclasses import dataclass, field

from cachetools import LRUCache

from outlast.activities.lsp.pool import LanguageServers
from outlast.activities.mcp.pool import McpConnections
from outlast.activities.model.context.history import History
from outlast.base.home import Home
from outlast.store import Store

IDLE_SECONDS = 600
_HISTORIES_KEPT = 512


@dataclass
class Host:
    home: Home
    store: Store
    name: str = ""
    """Empty in the embedded stack."""
    histories: LRUCache[str, History] = field(default_factory=lambda: LRUCache(_HISTORIES_KEPT))
    """By session. Only the event loop touches it."""
    language_servers: LanguageServers = field(init=False)
    mcp: McpConnections = field(init=False)

    def __post_init__(self) -> None:
        self.language_servers = LanguageServers(self.home)
        self.mcp = McpConnections(self.home)

    async def stop_helpers(self, idle_for: float = IDLE_SECONDS) -> None:
        """They start again when they are next needed."""
        await self.language_servers.stop(idle_for)
        await self.mcp.stop(idle_for)
