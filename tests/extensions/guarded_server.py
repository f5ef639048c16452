"""An MCP server behind OAuth, whose authorisation page says yes at once. Takes its port."""

import secrets
import sys
import time

from mcp.server import MCPServer
from mcp.server.auth.provider import AccessToken, AuthorizationCode, construct_redirect_uri
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions
from mcp.shared.auth import OAuthToken

ADDRESS = f"http://127.0.0.1:{sys.argv[1]}"


class Provider:
    def __init__(self):
        self.known = {"a-static-token-0123": AccessToken(token="-", client_id="-", scopes=[])}

    async def get_client(self, client_id):
        return self.known.get(client_id)

    async def register_client(self, client):
        self.known[client.client_id] = client

    async def authorize(self, client, params):
        code = secrets.token_hex()
        given = params.model_dump(include={"code_challenge", "redirect_uri", "redirect_uri_provided_explicitly"})
        self.known[code] = AuthorizationCode(
            code=code, scopes=[], expires_at=time.time() + 300, client_id=client.client_id, **given
        )
        return construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state)

    async def load_authorization_code(self, client, code):
        return self.known.get(code)

    async def exchange_authorization_code(self, client, code):
        token = secrets.token_hex()
        self.known[token] = AccessToken(token=token, client_id=client.client_id, scopes=[])
        return OAuthToken(access_token=token)

    async def load_access_token(self, token):
        return self.known.get(token)


registration = ClientRegistrationOptions(enabled=True)
settings = AuthSettings(
    issuer_url=ADDRESS, resource_server_url=f"{ADDRESS}/mcp", client_registration_options=registration
)
server = MCPServer("guarded", auth_server_provider=Provider(), auth=settings, log_level="ERROR")
server.tool(name="hello")(lambda: "hello, friend")
server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
