"""Asks a local server what it serves, and in what window: llama.cpp, Ollama, LM Studio or vLLM."""

import time
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from typing import TYPE_CHECKING, TypeVar

from pydantic import AliasChoices, AliasPath, BaseModel, ConfigDict, Field

from outlast.models.prices import FREE
from outlast.models.providers import KNOWN, known
from outlast.models.routes import Route

if TYPE_CHECKING:
    import httpx

# What Ollama and LM Studio give a model on a small machine, when they are not told.
_SMALLEST_DEFAULT = 4096
_ASKING_SECONDS = 3
_LOADING_SECONDS = 300
# A server can be started again with another window at any time.
_FRESH_SECONDS = 60
# Where LM Studio and Ollama tell what they have loaded.
_LOADED = ("/api/v0/models", "/api/ps")
# Ollama passes these on to its own service, so they are never loaded.
_HOSTED_BY_OLLAMA = (":cloud", "-cloud")


class _Answer(BaseModel):
    model_config = ConfigDict(defer_build=True)


class _Served(_Answer):
    id: str = Field(validation_alias=AliasChoices("id", "model", "name"))
    window: int | None = Field(
        None, ge=0, validation_alias=AliasChoices("max_model_len", "loaded_context_length", "context_length")
    )


class _Listing(_Answer):
    models: list[_Served] = Field(validation_alias=AliasChoices("data", "models"))

    def window_of(self, name: str) -> int | None:
        return next((model.window or None for model in self.models if model.id.lower() in _spellings(name)), None)


class _Props(_Answer):
    """llama.cpp's. The window is that of one slot, and zero from a router that was not told which model."""

    window: int = Field(validation_alias=AliasChoices(AliasPath("default_generation_settings", "n_ctx"), "n_ctx"))


@dataclass(frozen=True)
class _Learnt:
    window: int | None = None
    local: bool = False
    cuts_silently: bool = False
    is_final: bool = True
    """False if the server was down or still loading, and is to be asked again."""


Shape = TypeVar("Shape", bound=_Answer)

_learnt: dict[tuple[str, str], tuple[float, _Learnt]] = {}


def is_asked(way: Route) -> bool:
    return way.address.format == "chat" and not way.vendor and not way.address.cloud


def as_served(way: Route) -> Route:
    """With the window that the server really has, if that is the smaller. It may block while a model is loaded."""
    found = _Server(way).examine()
    if found.is_final:
        _learnt[_identity(way)] = (time.monotonic() + _FRESH_SECONDS, found)
    else:  # A busy server may leave a question unanswered, and still take the request.
        _, found = _learnt.get(_identity(way), (0.0, found))
    return _with(way, found)


def as_last_served(way: Route) -> Route | None:
    """The same, if the server was asked a moment ago."""
    fresh_until, found = _learnt.get(_identity(way), (0.0, _Learnt()))
    return _with(way, found) if time.monotonic() < fresh_until else None


def _with(way: Route, found: _Learnt) -> Route:
    if found.local and way.address.url.rstrip("/") == _root(way):
        way = replace(way, address=replace(way.address, url=f"{_root(way)}/v1"))
    if way.address.model.endswith(_HOSTED_BY_OLLAMA) and not found.window:
        return way
    built_in = known(way.ref.provider_id)
    cuts = found.cuts_silently or built_in in (KNOWN["ollama"], KNOWN["lmstudio"])
    limits = list(filter(None, (found.window, way.context_limit)))
    window = min(limits) if limits else _SMALLEST_DEFAULT if cuts else None
    tariff = way.tariff or (FREE if found.local else None)
    return replace(way, context_limit=window, local=way.local or found.local, cuts_silently=cuts, tariff=tariff)


def forget(way: Route) -> None:
    """After a failure, which may mean that the server was started anew."""
    if last := _learnt.get(_identity(way)):
        _learnt[_identity(way)] = (0.0, last[1])


def _identity(way: Route) -> tuple[str, str]:
    return _root(way), way.address.model


def _root(way: Route) -> str:
    return way.address.url.partition("?")[0].rstrip("/").removesuffix("/v1")


def served_names(way: Route) -> list[str]:
    """Those that can chat, the loaded ones first. Empty if the server does not answer."""
    server = _Server(way)
    listing = server.get("/v1/models", _Listing)
    names = [model.id for model in listing.models if "embed" not in model.id.lower()] if listing else []
    loaded = next(filter(None, (server.get(path, _Listing) for path in _LOADED)), None) if len(names) > 1 else None
    return sorted(names, key=lambda name: not (loaded and loaded.window_of(name)))


@cache
def client() -> "httpx.Client":
    import httpx  # Slow to import, and most commands never need it.

    return httpx.Client(timeout=_ASKING_SECONDS)


class _Server:
    def __init__(self, way: Route) -> None:
        self._root = _root(way)
        self._model = way.address.model
        self._headers = ({"authorization": f"Bearer {way.key(0)}"} if way.api_keys else {}) | way.headers
        self._answers = True

    def examine(self) -> _Learnt:
        if props := self.get("/props", _Props):
            props = props if props.window else self.get("/props", _Props, model=self._model)
            window = props.window or None if props else None
            return _Learnt(window, local=True, is_final=bool(window))
        for path in _LOADED:
            if listing := self.get(path, _Listing):
                if self._model.endswith(_HOSTED_BY_OLLAMA) and not listing.window_of(self._model):
                    return _Learnt(local=True)
                window = listing.window_of(self._model) or self._window_once_loaded(path)
                return _Learnt(window, local=True, cuts_silently=True, is_final=bool(window))
        listing = self.get("/v1/models", _Listing)
        return _Learnt(listing.window_of(self._model) if listing else None, is_final=self._answers)

    def get(self, path: str, shape: type[Shape], **query: str) -> Shape | None:
        import httpx

        try:
            if self._answers:
                response = client().get(self._root + path, params=query, headers=self._headers)
                self._answers = response.status_code != httpx.codes.SERVICE_UNAVAILABLE
                return shape.model_validate_json(response.raise_for_status().content)
        except httpx.TransportError:
            self._answers = False
        except (httpx.HTTPError, httpx.InvalidURL, ValueError):
            pass
        return None

    def _window_once_loaded(self, path: str) -> int | None:
        """Both servers settle on a window as they load a model. Ollama loads one for a request with no prompt."""
        import httpx

        word = {"messages": [{"role": "user", "content": "Hi"}], "max_tokens": 1}
        target, body = ("/api/generate", {}) if path == "/api/ps" else ("/v1/chat/completions", word)
        with suppress(httpx.HTTPError):
            request = {"model": self._model, "stream": False, **body}
            client().post(self._root + target, json=request, headers=self._headers, timeout=_LOADING_SECONDS)
        listing = self.get(path, _Listing)
        return listing.window_of(self._model) if listing else None


def _spellings(name: str) -> tuple[str, str]:
    return name.lower(), f"{name.lower()}:latest"
