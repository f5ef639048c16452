"""The doors of Bedrock, Vertex and Azure. Each checks credentials with code of its own, not the clouds' libraries."""

import base64
import hashlib
import hmac
import json
import re
from functools import cache
from urllib.parse import parse_qs, quote

from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa

from tests.support.providers.site import Site, as_json

KEY_ID, SECRET = "AKIAPLANTED", "planted/aws+secret0123456789"
TEMPORARY_KEY_ID, SESSION_TOKEN = "ASIAPLANTED", "planted-session-token-0123456789"
API_KEY, ACCESS_TOKEN = "planted-cloud-key-0123456789", "planted-access-token-0123456789"
SECRETS = (SECRET, SESSION_TOKEN, API_KEY, ACCESS_TOKEN)

_SIGNED = re.compile(r"AWS4-HMAC-SHA256 Credential=(\w+)/(\S+), SignedHeaders=(\S+), Signature=(\w+)")
_SCOPE = "https://www.googleapis.com/auth/cloud-platform"
_VERTEX_PATH = r"/v1/projects/mine/locations/[\w-]+/(publishers/(google|anthropic)/models/|endpoints/openapi/)"


class Clouds(Site):
    def __init__(self, model):
        super().__init__(model)
        self.region = "us-east-1"

    def service_account(self):
        encoding = (serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        key = {"private_key": _private_key().private_bytes(*encoding).decode(), "token_uri": f"{self.url}/token"}
        return json.dumps({"type": "service_account", "project_id": "mine", "client_email": "a@mine.test"} | key)

    def answer(self, method, path, headers, body):
        if path == "/token":
            return _token(parse_qs(body.decode())["assertion"][0])
        _, cloud, rest = path.split("/", 2)
        bearer = headers.get("authorization", "").removeprefix("Bearer ")
        if cloud == "bedrock":
            is_known = bearer == API_KEY or self._is_signed(path, headers, body)
        elif cloud == "vertex" and "x-goog-api-key" in headers:
            is_known = headers["x-goog-api-key"] == API_KEY and "/publishers/google/" in path
        elif cloud == "vertex":
            is_known = bearer == ACCESS_TOKEN and re.match(_VERTEX_PATH, f"/{rest}")
        else:
            key = headers.get("x-api-key" if rest.startswith("anthropic/") else "api-key")
            is_known = key == API_KEY if key else bearer == ACCESS_TOKEN
        # The real ones quote what they were sent, too.
        sent = [value for name, value in headers.items() if re.search("auth|key|token", name)]
        return None if is_known else as_json({"message": f"Not accepted: {' '.join(sent)}"}, 403)

    def _is_signed(self, path, headers, body):
        if not (found := _SIGNED.fullmatch(headers.get("authorization", ""))):
            return False
        key_id, scope, names, signature = found.groups()
        moment, signed = headers["x-amz-date"], names.split(";")
        lines = [f"{name}:{headers[name]}" for name in signed]
        canonical = "\n".join(["POST", quote(path), "", *lines, "", names, hashlib.sha256(body).hexdigest()])
        text = "\n".join(["AWS4-HMAC-SHA256", moment, scope, hashlib.sha256(canonical.encode()).hexdigest()])
        key = f"AWS4{SECRET}".encode()
        for step in (moment[:8], self.region, "bedrock", "aws4_request", text):
            key = hmac.digest(key, step.encode(), "sha256")
        return (
            key.hex() == signature
            and (key_id, headers.get("x-amz-security-token")) in ((KEY_ID, None), (TEMPORARY_KEY_ID, SESSION_TOKEN))
            and all(name in signed for name in headers if name == "host" or name.startswith("x-amz-"))
        )


def _token(assertion):
    head, claims, signature = assertion.split(".")
    _private_key().public_key().verify(
        _decoded(signature), f"{head}.{claims}".encode(), padding.PKCS1v15(), hashes.SHA256()
    )
    if json.loads(_decoded(claims))["scope"] != _SCOPE:
        return as_json({"error": "invalid_scope"}, 400)
    return as_json({"access_token": ACCESS_TOKEN, "expires_in": 3599, "token_type": "Bearer"})


def _decoded(text):
    return base64.urlsafe_b64decode(text + "==")


@cache
def _private_key():
    return rsa.generate_private_key(65537, 2048)
