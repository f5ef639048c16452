"""MCP servers, through the official SDK. It is slow to import, so only `connection` does, on first use."""
