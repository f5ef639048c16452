"""The headers by which a provider knows who is asking."""

import asyncio
import sys
import time
from collections.abc import Mapping
from pathlib import Path
from subprocess import DEVNULL, PIPE

from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from pydantic import BaseModel

from outlast.activities.model.exchange import ProviderError
from outlast.base.text import clean, one_line
from outlast.models import Route

NO_CREDENTIALS = "No credentials"

_KEY_HEADERS = ("x-api-key", "x-goog-api-key")
_SCRIPT = Path(__file__).with_name("cloud_login.py")
_LOGIN_SECONDS = 60
_SPARE_SECONDS = 300
_MOST_KEPT = 256
_ADVICE = {
    "bedrock": "Set AWS_BEARER_TOKEN_BEDROCK, AWS_PROFILE or AWS_ACCESS_KEY_ID, or run `aws sso login`.",
    "vertex": "Set GOOGLE_APPLICATION_CREDENTIALS, or run `gcloud auth application-default login`.",
    "azure": "Set AZURE_API_KEY, or run `az login`.",
}


class _Login(BaseModel):
    token: str = ""
    key_id: str = ""
    secret: str = ""
    expires: float = 0
    problem: str = ""
    may_pass: bool = False


_logins: dict[int, asyncio.Task[_Login]] = {}


async def signed(way: Route, key: str | None, url: str, headers: Mapping[str, str], body: bytes) -> dict[str, str]:
    """`headers` are the format's own. Those of the configuration have the last word."""
    cloud, own = way.address.cloud, {name.lower(): value for name, value in way.headers.items()}
    common = {"content-type": "application/json", **headers}
    if cloud == "vertex" and way.address.format != "gemini" and key == way.environment.get("GOOGLE_VERTEX_API_KEY"):
        key = None  # Vertex takes its API keys only for Gemini.
    if cloud and not key and not own.keys() & {"authorization", "api-key"}:
        login, bare = await _login(way), {name: value for name, value in common.items() if name not in _KEY_HEADERS}
        if cloud != "bedrock":
            return bare | {"authorization": f"Bearer {login.token}"} | own
        request = AWSRequest("POST", url, bare | own, body)
        credentials = Credentials(login.key_id, login.secret, login.token or None)
        SigV4Auth(credentials, "bedrock", way.address.region).add_auth(request)
        return dict(request.headers)
    if not common.keys() & _KEY_HEADERS or way.vendor == "opencode_go":
        if cloud == "azure":
            common["api-key"] = key or "none"
        if not way.address.host.endswith(".azure.com"):  # A gateway in front of Azure may want the usual header.
            common["authorization"] = f"Bearer {key or 'none'}"
    return common | own


def forget(way: Route) -> None:
    """After a refusal: the person may sign in again before they resume."""
    _logins.pop(_identity(way), None)


async def _login(way: Route) -> _Login:
    """Steps that need the same login share one, until shortly before it runs out."""
    identity = _identity(way)
    task = _logins.get(identity)
    if task is None or (task.done() and (task.cancelled() or task.result().expires < time.time() + _SPARE_SECONDS)):
        if len(_logins) > _MOST_KEPT:
            _logins.clear()
        task = _logins[identity] = asyncio.create_task(_log_in(way))
    login = await asyncio.shield(task)
    if login.problem:
        advice = "" if login.may_pass else f" {_ADVICE[way.address.cloud]}"
        problem = f"{NO_CREDENTIALS}: {one_line(clean(login.problem), 250).rstrip('.')}.{advice}"
        raise ProviderError("unreachable" if login.may_pass else "auth", problem)
    return login


def _identity(way: Route) -> int:
    return hash((way.address.cloud, frozenset(way.environment.items())))


async def _log_in(way: Route) -> _Login:
    """The clouds' libraries read the process's environment, and the worker's is not the job's."""
    command = (sys.executable, "-I", str(_SCRIPT), way.address.cloud)
    shell_folder = way.environment.get("PWD", "")  # A variable may name a file relative to it.
    folder = shell_folder if shell_folder and Path(shell_folder).is_dir() else "/"
    try:
        process = await asyncio.create_subprocess_exec(
            *command, env=dict(way.environment), cwd=folder, stdin=DEVNULL, stdout=PIPE, stderr=DEVNULL
        )
    except OSError as error:
        return _Login(problem=str(error), may_pass=True)
    try:
        output, _ = await asyncio.wait_for(process.communicate(), _LOGIN_SECONDS)
        return _Login.model_validate_json(output)
    except TimeoutError:
        return _Login(problem=f"the search for them gave no result in {_LOGIN_SECONDS} s.", may_pass=True)
    except ValueError:
        return _Login(problem=f"the search for them ended with code {process.returncode}.", may_pass=True)
    finally:
        if process.returncode is None:
            process.kill()
