"""A script, run in a job's environment: finds a cloud's credentials as its own tools would, and prints them as JSON.

The machine's own identity is used only if that environment asks for it, since a worker may run several people's jobs.
"""

import json
import math
import os
import re
import sys
import time
from datetime import UTC

Login = dict[str, str | float | bool]

_UNDATED_SECONDS = 900
_NETWORK_TROUBLE = ("TransportError", "EndpointConnectionError", "ConnectTimeoutError", "ServiceRequestError")
_NOT_SET_UP = re.compile("unavailable|not installed|not found|could not be found|requires the", re.IGNORECASE)


def bedrock() -> Login:
    _set_unless_declined("AWS_EC2_METADATA_DISABLED")
    import botocore.session

    if (found := botocore.session.get_session().get_credentials()) is None:
        raise LookupError("AWS has none for this shell.")
    keys = found.get_frozen_credentials()
    ends = getattr(found, "_expiry_time", None)  # botocore has no public way to ask.
    expires = min(time.time() + _UNDATED_SECONDS, ends.timestamp() if ends else math.inf)
    return {"key_id": keys.access_key, "secret": keys.secret_key, "token": keys.token or "", "expires": expires}


def vertex() -> Login:
    _set_unless_declined("NO_GCE_CHECK")
    import google.auth
    from google.auth.transport.requests import Request

    found, _ = google.auth.default(scopes=["https://www.googleapis.com/auth/cloud-platform"])
    found.refresh(Request())
    expires = found.expiry.replace(tzinfo=UTC).timestamp() if found.expiry else time.time() + _UNDATED_SECONDS
    return {"token": found.token, "expires": expires}


def azure() -> Login:
    if token := os.environ.get("AZURE_OPENAI_AD_TOKEN"):
        return {"token": token, "expires": time.time() + _UNDATED_SECONDS}
    from azure.core.exceptions import ClientAuthenticationError
    from azure.identity import DefaultAzureCredential

    is_asked_for = os.environ.get("AZURE_TOKEN_CREDENTIALS", "").strip()
    chain = DefaultAzureCredential(**{} if is_asked_for else {"exclude_managed_identity_credential": True})
    try:
        found = chain.get_token("https://cognitiveservices.azure.com/.default")
    except ClientAuthenticationError as error:
        # It lists every source that it tried, and those that are not set up would bury the one that failed.
        sources = re.findall(r"^\t(\w+Credential: .*)", str(error), re.MULTILINE)
        failed = [source for source in sources if not _NOT_SET_UP.search(source)]
        raise LookupError(" ".join(failed) or "Azure has none for this shell.") from None
    return {"token": found.token, "expires": found.expires_on}


def _set_unless_declined(variable: str) -> None:
    """To the libraries, nearly any other value means "false", even an empty one."""
    if os.environ.get(variable, "").lower() != "false":
        os.environ[variable] = "true"


if __name__ == "__main__":
    try:
        login = {"bedrock": bedrock, "vertex": vertex, "azure": azure}[sys.argv[1]]()
    except Exception as error:  # Each library has errors of its own.
        login = {"problem": str(error) or type(error).__name__, "may_pass": type(error).__name__ in _NETWORK_TROUBLE}
    json.dump(login, sys.stdout)
