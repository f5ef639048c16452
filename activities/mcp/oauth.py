"""Logging in to a remote server. A person does it once; jobs only use and refresh the stored tokens."""

import re
from collections.abc import Awaitable, Callable

from mcp.client.oauth import FileOAuthStore, OAuthApp, RegisteredClient, ServerSettings, UserAuth, authorize_in_browser

from outlast.base.home import Home
from outlast.contracts.extensions import McpServer


def stored_login(home: Home, server: McpServer) -> UserAuth | None:
    """None for a server that takes no OAuth, or that tokens could not be sent to safely."""
    if not (
        server.oauth and server.url and re.match(r"https://|http://(localhost|127\.0\.0\.1|\[::1\])[:/]", server.url)
    ):
        return None
    wanted = server.oauth

    async def settings(_: object) -> ServerSettings:
        scopes = wanted.scope.split() if wanted.scope else None
        if not wanted.client_id:
            return ServerSettings(scopes=scopes)
        issuer = (await _login(home, url, None).discover()).authorization_server.issuer
        client = RegisteredClient(issuer=issuer, client_id=wanted.client_id, client_secret=wanted.client_secret)
        return ServerSettings(scopes=scopes, client=client)

    return _login(home, url := server.url, settings)


async def log_in(login: UserAuth, open_url: Callable[[str], Awaitable[object]]) -> None:
    await authorize_in_browser(login, open_url=open_url)


def _login(home: Home, url: str, settings: Callable[[object], Awaitable[ServerSettings]] | None) -> UserAuth:
    store = FileOAuthStore(home.folder("mcp-logins"), encryption_key=None)
    return OAuthApp("outlast", store=store, server_settings=settings).auth(url, user_id="local")
