"""Where provider keys are, so that they can be used, and kept from everything else."""

import re
from collections.abc import Iterable

from outlast.base.text import MASK
from outlast.contracts.settings import Secrets, Settings
from outlast.models.providers import KNOWN, known

# A shorter one is a placeholder such as "ollama", and masking it would mangle ordinary text.
_SHORTEST_SECRET = 12
_CREDENTIAL_HEADER = re.compile("auth|key|token|secret", re.IGNORECASE)
_CLOUD_SECRETS = ("AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AZURE_OPENAI_AD_TOKEN", "AZURE_CLIENT_SECRET")


def variables_of(provider_id: str, settings: Settings) -> tuple[str, ...]:
    configured, built_in = settings.providers.get(provider_id), known(provider_id)
    return (configured and configured.key_variables) or (built_in.key_variables if built_in else ())


def keys_of(provider_id: str, settings: Settings, secrets: Secrets) -> tuple[str, ...]:
    if (connection := secrets.connections.get(provider_id)) and connection.api_keys:
        return connection.api_keys
    values = (secrets.environment.get(name, "").strip() for name in variables_of(provider_id, settings))
    return tuple(dict.fromkeys([*list(filter(None, values))[:1], *secrets.stored_keys.get(provider_id, ())]))


def key_variables(settings: Settings) -> set[str]:
    built_in = {name for provider in KNOWN.values() for name in provider.key_variables}
    return built_in | {name for provider in settings.providers.values() for name in provider.key_variables}


def secret_values(settings: Settings, secrets: Secrets) -> list[str]:
    """The longest first: masking one that is part of another would leave the rest of that other."""
    values = {secrets.environment.get(name, "").strip() for name in (*key_variables(settings), *_CLOUD_SECRETS)}
    values.update(key for keys in secrets.stored_keys.values() for key in keys)
    values.update([secrets.websearch.key] if secrets.websearch else [])
    values.update([secrets.forge.token] if secrets.forge else [])
    tables = [server.headers | server.environment for server in secrets.mcp.values()]
    for connection in secrets.connections.values():
        values.update(connection.api_keys)
        tables += [connection.headers, *connection.model_headers.values()]
    for table in tables:
        values.update(text.rpartition(" ")[2] for name, text in table.items() if _CREDENTIAL_HEADER.search(name))
    return sorted((value for value in values if len(value) >= _SHORTEST_SECRET), key=len, reverse=True)


def masked(text: str, values: Iterable[str]) -> str:
    for value in values:
        text = text.replace(value, MASK)
    return text
