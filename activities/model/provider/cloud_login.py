"""A script, run in a job's environment: finds a cloud's credentials as its own tools would, and prints them as JSON.

The machine's own identity is used only if that environment asks for it, since a worker may run several people's jobs.
"""

import json
import os
import sys
import time
from datetime import UTC

Login = dict[str, str | float | bool]

_UNDATED_SECONDS = 900
_NETWORK_TROUBLE = ("TransportError", "EndpointConnectionError", "ConnectTimeoutError", "ServiceRequestError")


def bedrock() -> Login:
    os.environ.setdefault("AWS_EC2_METADATA_DISABLED", "true")
    import botocore.session

    if (found := botocore.session.get_session().get_credentials()) is None:
        raise LookupError("AWS has none for this shell.")
    # botocore renews what has less than ten minutes left, so this is good for that long at least.
    keys = found.get_frozen_credentials()
    expires = time.time() + _UNDATED_SECONDS
    return {"key_id": keys.access_key, "secret": keys.secret_key, "token": keys.token or "", "expires": expires}


def vertex() -> Login:
    os.environ.setdefault("NO_GCE_CHECK", "true")
    import google.auth
    from google.auth.transport.requests import Request

    found, _ = google.auth.default(scopes=["https://www.googleapis.com/auth/cloud-platform"])
    found.refresh(Request())
    expires = found.expiry.replace(tzinfo=UTC).timestamp() if found.expiry else time.time() + _UNDATED_SECONDS
    return {"token": found.token, "expires": expires}


def azure() -> Login:
    if token := os.environ.get("AZURE_OPENAI_AD_TOKEN"):
        return {"token": token, "expires": time.time() + _UNDATED_SECONDS}
    from azure.identity import DefaultAzureCredential

    unasked = {} if "AZURE_TOKEN_CREDENTIALS" in os.environ else {"exclude_managed_identity_credential": True}
    found = DefaultAzureCredential(**unasked).get_token("https://cognitiveservices.azure.com/.default")
    return {"token": found.token, "expires": found.expires_on}


if __name__ == "__main__":
    try:
        login = {"bedrock": bedrock, "vertex": vertex, "azure": azure}[sys.argv[1]]()
    except Exception as error:  # Each library has errors of its own.
        login = {"problem": str(error) or type(error).__name__, "may_pass": type(error).__name__ in _NETWORK_TROUBLE}
    json.dump(login, sys.stdout)
