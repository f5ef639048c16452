"""All that it takes to call one model."""

import difflib
import re
from dataclasses import dataclass, field

from outlast.errors import ConfigError
from outlast.models import catalogue
from outlast.models.catalogue import Entry, LongContext
from outlast.models.keys import keys_of, variables_of
from outlast.models.providers import KNOWN, PACKAGES, Known, known
from outlast.settings import Connection, Model, Prices, Provider, Secrets, Settings
from outlast.transcript import JsonObject, ModelRef, Tokens

_EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
_IDLE_SECONDS = 300
_MOST_OUTPUT = 32_000
_FREE = Prices(input=0, output=0)


@dataclass(frozen=True)
class Route:
    ref: ModelRef
    protocol: str
    """LiteLLM's name for the provider, or `compatible` for any other that speaks OpenAI's chat completions."""
    wire_id: str
    base_url: str | None = field(repr=False)
    api_keys: tuple[str, ...] = field(repr=False)
    headers: dict[str, str] = field(repr=False)
    options: JsonObject
    """The model's and the variant's, in OpenCode's spelling."""
    context_limit: int | None
    input_limit: int | None
    output_limit: int | None
    prices: Prices | None
    long_context: LongContext | None
    images: bool
    reasoning: bool
    responses_only: bool
    timeout_seconds: float | None
    idle_seconds: float

    @property
    def output_room(self) -> int:
        """The most tokens that a reply is given."""
        return min(self.output_limit or _MOST_OUTPUT, (self.context_limit or 0) // 4 or _MOST_OUTPUT, _MOST_OUTPUT)

    def cost(self, tokens: Tokens) -> float:
        prices, sent = self.prices, tokens.input + tokens.cache.read + tokens.cache.write
        if self.long_context and sent > self.long_context.above:
            prices = self.long_context.prices
        if prices is None:
            return 0.0
        read, write = (prices.input if price is None else price for price in (prices.cache_read, prices.cache_write))
        dollars = tokens.input * prices.input + (tokens.output + tokens.reasoning) * prices.output
        return (dollars + tokens.cache.read * read + tokens.cache.write * write) / 1_000_000


def route(ref: ModelRef, settings: Settings, secrets: Secrets) -> Route:
    """Raises `ConfigError`, saying what to set."""
    name = ref.provider_id
    if not is_enabled(name, settings):
        raise ConfigError(f"{ref} cannot be used: enabled_providers or disabled_providers rules out {name!r}.")
    provider, built_in = settings.providers.get(name, Provider()), known(name)
    connection = secrets.connections.get(name, Connection())
    base_url, keys = _base_url(connection, built_in, secrets), keys_of(name, settings, secrets)
    protocol = PACKAGES.get(provider.package or "") or (built_in.protocol if built_in else "compatible")
    if protocol == "compatible" and not base_url:
        raise _no_such_provider(ref, settings)
    if not keys and not base_url:
        variables = " or ".join(variables_of(name, settings)) or f"provider.{name}.options.apiKey"
        raise ConfigError(f"There is no key for {ref}. Set {variables}.")
    if not all(re.fullmatch(r"[ -~]+", key) for key in keys):
        raise ConfigError(f"The key for {name} holds a line break or a character that is not ASCII. Copy it again.")

    model = provider.models.get(ref.model_id, Model())
    wire_id = model.wire_id or ref.model_id
    entry = listed(ref, settings) or Entry()
    return Route(
        ref=ref,
        protocol=protocol,
        wire_id=wire_id,
        base_url=base_url,
        api_keys=keys,
        headers=connection.headers | connection.model_headers.get(ref.model_id, {}),
        options=model.options | _variant(ref, model),
        context_limit=model.context_limit or entry.input_limit,
        input_limit=model.input_limit,
        output_limit=model.output_limit or entry.output_limit,
        prices=model.prices or entry.prices or (_FREE if built_in and not built_in.key_variables else None),
        long_context=None if model.prices else entry.long_context,
        images=next(flag for flag in (model.images, entry.images, True) if flag is not None),
        reasoning=bool(entry.reasoning if model.reasoning is None else model.reasoning),
        responses_only=entry.responses_only,
        timeout_seconds=provider.timeout_seconds,
        idle_seconds=provider.idle_seconds or _IDLE_SECONDS,
    )


def listed(ref: ModelRef, settings: Settings) -> Entry | None:
    """The model in the catalogue. That of a private endpoint is not there, whatever it is called."""
    model = settings.providers.get(ref.provider_id, Provider()).models.get(ref.model_id, Model())
    built_in = known(ref.provider_id)
    return catalogue.find(built_in.protocol, model.wire_id or ref.model_id) if built_in else None


def is_enabled(provider_id: str, settings: Settings) -> bool:
    enabled = settings.enabled_providers
    return provider_id not in settings.disabled_providers and (enabled is None or provider_id in enabled)


def _base_url(connection: Connection, built_in: Known | None, secrets: Secrets) -> str | None:
    if connection.base_url or not built_in:
        return connection.base_url
    url = next(filter(None, map(secrets.environment.get, built_in.url_variables)), None)
    if url and built_in is KNOWN["ollama"]:  # OLLAMA_HOST is a host, with or without a scheme and a port.
        url = url if "://" in url else f"http://{url}" + ("" if ":" in url else ":11434")
        return url.rstrip("/").removesuffix("/v1") + "/v1"
    return url or built_in.url


def _variant(ref: ModelRef, model: Model) -> JsonObject:
    if ref.variant is None:
        return {}
    if ref.variant in model.variants:
        return model.variants[ref.variant]
    if ref.variant in _EFFORTS:
        return {"reasoningEffort": ref.variant}
    choices = ", ".join(dict.fromkeys([*model.variants, *_EFFORTS]))
    raise ConfigError(f"{ref.provider_id}/{ref.model_id} has no variant {ref.variant!r}. It has: {choices}.")


def _no_such_provider(ref: ModelRef, settings: Settings) -> ConfigError:
    name = ref.provider_id
    near = [other for other in difflib.get_close_matches(name, [*KNOWN, *settings.providers], n=1) if other != name]
    hint = f" Did you mean {near[0]!r}?" if near else ""
    return ConfigError(
        f"{ref} cannot be used: no address is known for the provider {name!r}.{hint} "
        f"For an OpenAI-compatible one, set provider.{name}.options.baseURL."
    )
