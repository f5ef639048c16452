"""Reading the configuration of a folder, as the person at hand sees it."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from outlast import config
from outlast.errors import UsageError
from outlast.home import Home
from outlast.text import clean
from outlast.transcript import ModelRef
from outlast.workspace import Workspace

Trust = bool | Callable[[Sequence[str]], bool]
"""Whether to trust a project's files, or a function that decides from the reasons why they need it."""


def workspace_at(directory: Path | str, environment: Mapping[str, str]) -> Workspace:
    path = Path(directory).expanduser()
    if not path.is_dir():
        raise UsageError(f"{path} is not a folder.")
    if clean(name := str(path.resolve())) != name:
        raise UsageError(f"The name of the folder {clean(name)} is not valid UTF-8.")
    return Workspace.at(path, Path(environment.get("HOME") or Path.home()))


def environment_or_ours(environment: Mapping[str, str] | None) -> dict[str, str]:
    """Less any variable whose bytes are not text: it could not be stored."""
    given = os.environ if environment is None else environment
    return {name: value for name, value in given.items() if clean(name + value) == name + value}


def load(home: Home, workspace: Workspace, environment: Mapping[str, str], trust: Trust) -> config.Loaded:
    remembered = config.TrustStore(home)

    def trusted(request: config.TrustRequest) -> bool:
        if remembered.knows(request):
            return True
        shown = [str(reason) for reason in request.reasons]
        granted = bool(request.required) and trust(shown) if callable(trust) else trust
        if granted:
            remembered.remember(request)
        return granted

    return config.load(workspace, environment, trusted=trusted, keys=config.Keyring(home).keys())


def parse_model(name: str | None) -> ModelRef | None:
    try:
        return None if name is None else ModelRef.parse(clean(name))
    except ValueError as error:
        raise UsageError(f"There is no model {name!r}: {error}.") from None
