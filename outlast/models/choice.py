"""The models that can be used with the keys at hand."""

from collections.abc import Iterator
from contextlib import suppress

from outlast.base.errors import ConfigError
from outlast.contracts.settings import Secrets, Settings
from outlast.contracts.transcript import ModelRef
from outlast.models import catalogue, local
from outlast.models.keys import keys_of
from outlast.models.providers import KNOWN
from outlast.models.routes import Route, is_enabled, listed, route


def default_model(settings: Settings, secrets: Secrets) -> ModelRef:
    """The configured one; else a configured provider's first; else a good one with a key; else a local server's."""
    if settings.model:
        return settings.model
    for way in _reachable(_configured(settings), settings, secrets):
        return way.ref
    offers = {name: known for name, known in KNOWN.items() if known.default_model and is_enabled(name, settings)}
    for name, known in offers.items():
        if keys_of(name, settings, secrets):
            return ModelRef(provider_id=name, model_id=known.default_model)
    servers = _servers(settings, secrets)
    for ref in _served(servers):
        return ref
    if servers:
        hosts = " or ".join(way.address.host for way in servers)
        raise ConfigError(f"No model is set, and no server at {hosts} lists one. Is it running?")
    for name in filter(lambda name: is_enabled(name, settings) and _is_set_up(name, settings, secrets), KNOWN):
        raise ConfigError(f"No model is set, and {name} has no default one. Pass --model {name}/NAME.")
    variables = ", ".join(dict.fromkeys(known.key_variables[0] for known in offers.values()))
    raise ConfigError(
        f"No model is set, and no provider's key was found. Set one of {variables}, "
        "or store a key with `outlast auth login PROVIDER`.\n"
        "For a local model, pass --model ollama/NAME or set LLAMACPP_HOST. "
        "For a cloud, name a model of amazon-bedrock, google-vertex or azure. "
        'For another endpoint, add a "provider" to opencode.json.\n'
        "`outlast demo` needs no key."
    )


def usable_models(settings: Settings, secrets: Secrets) -> list[Route]:
    """Those configured or served locally, and the catalogue's for each provider with a key, less the retired ones."""
    refs = [*_configured(settings), *_served(_servers(settings, secrets))]
    for name, known in KNOWN.items():
        for model in catalogue.names(known.vendor) if known.vendor and _is_set_up(name, settings, secrets) else ():
            ref = ModelRef(provider_id=name, model_id=model)
            if (entry := listed(ref, settings)) and not entry.is_retired:
                refs.append(ref)
    return list(_reachable(list(dict.fromkeys(refs)), settings, secrets))


def _configured(settings: Settings) -> list[ModelRef]:
    providers = settings.providers.items()
    return [ModelRef(provider_id=name, model_id=model) for name, provider in providers for model in provider.models]


def _is_set_up(name: str, settings: Settings, secrets: Secrets) -> bool:
    """A cloud needs no key, so one that the configuration names counts."""
    return bool(keys_of(name, settings, secrets)) or (not KNOWN[name].url and name in settings.providers)


def _servers(settings: Settings, secrets: Secrets) -> list[Route]:
    """Those that were given an address and no models."""
    names = [name for name, provider in settings.providers.items() if not provider.models]
    names += [
        name
        for name, known in KNOWN.items()
        if known.local and any(secrets.environment.get(variable, "").strip() for variable in known.url_variables)
    ]
    names = [name for name in names if not (name in secrets.connections and secrets.connections[name].untrusted)]
    refs = [ModelRef(provider_id=name, model_id="") for name in dict.fromkeys(names)]
    return list(filter(local.is_asked, _reachable(refs, settings, secrets)))


def _served(servers: list[Route]) -> Iterator[ModelRef]:
    for way in servers:
        yield from (ModelRef(provider_id=way.ref.provider_id, model_id=name) for name in local.served_names(way))


def _reachable(refs: list[ModelRef], settings: Settings, secrets: Secrets) -> Iterator[Route]:
    for ref in refs:
        with suppress(ConfigError):
            yield route(ref, settings, secrets)
