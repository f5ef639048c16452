"""What activities have at hand in the process that runs them."""

from dataclasses import dataclass, field

from outlast.activities.lsp.pool import LanguageServers
from outlast.activities.mcp.pool import McpConnections
from outlast.activities.model.context.history import Histories
from outlast.home import Home
from outlast.store import Store

IDLE_SECONDS = 600


@dataclass
class Host:
    home: Home
    store: Store
    name: str = ""
    """Empty in the embedded stack."""
    histories: Histories = field(default_factory=Histories)
    language_servers: LanguageServers = field(default_factory=LanguageServers)
    mcp: McpConnections = field(init=False)

    def __post_init__(self) -> None:
        self.mcp = McpConnections(self.home)

    async def stop_helpers(self, idle_for: float = IDLE_SECONDS) -> None:
        """They start again when they are next needed."""
        await self.language_servers.stop(idle_for)
        await self.mcp.stop(idle_for)
