"""The models that can be used with the keys at hand."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import date

from outlast.errors import ConfigError
from outlast.models import catalogue
from outlast.models.keys import keys_of
from outlast.models.providers import KNOWN
from outlast.models.routes import Route, is_enabled, listed, route
from outlast.settings import Secrets, Settings
from outlast.transcript import ModelRef


def default_model(settings: Settings, secrets: Secrets) -> ModelRef:
    """The configured one; else the first model of a configured provider; else a good one that there is a key for."""
    if settings.model:
        return settings.model
    for way in _reachable(_configured(settings), settings, secrets):
        return way.ref
    offers = {name: known for name, known in KNOWN.items() if known.default_model and is_enabled(name, settings)}
    for name, known in offers.items():
        if keys_of(name, settings, secrets):
            return ModelRef(provider_id=name, model_id=known.default_model)
    variables = ", ".join(known.key_variables[0] for known in offers.values())
    raise ConfigError(
        f"No model is set, and no provider's key was found. Set one of {variables}, "
        "or store a key with `outlast auth login PROVIDER`.\n"
        'For a local model, pass --model ollama/NAME; for another endpoint, add a "provider" to opencode.json.\n'
        "`outlast demo` needs no key."
    )


def usable_models(settings: Settings, secrets: Secrets) -> list[Route]:
    """Those configured, and the catalogue's for each provider with a key, less the retired ones."""
    refs, today = _configured(settings), date.today().isoformat()
    for name, known in KNOWN.items():
        for model in catalogue.names(known.protocol) if keys_of(name, settings, secrets) else ():
            ref = ModelRef(provider_id=name, model_id=model)
            if (entry := listed(ref, settings)) and not "" < entry.retired_on <= today:
                refs.append(ref)
    return list(_reachable(list(dict.fromkeys(refs)), settings, secrets))


def _configured(settings: Settings) -> list[ModelRef]:
    providers = settings.providers.items()
    return [ModelRef(provider_id=name, model_id=model) for name, provider in providers for model in provider.models]


def _reachable(refs: list[ModelRef], settings: Settings, secrets: Secrets) -> Iterator[Route]:
    for ref in refs:
        with suppress(ConfigError):
            yield route(ref, settings, secrets)
