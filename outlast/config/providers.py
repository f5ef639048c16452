"""A configured provider, parted into what may be stored and what may hold a credential."""

from outlast.config.schema import ModelSection, ProviderSection, RetriesSection
from outlast.contracts.settings import Account, Connection, Model, Prices, Provider, Retries

_A_DAY = 24 * 3600.0


def provider_of(section: ProviderSection) -> Provider:
    options = section.options
    return Provider(
        name=section.name,
        package=section.npm and section.npm.removeprefix("aisdk:"),
        key_variables=tuple(section.env),
        timeout_seconds=options.timeout / 1000 if options.timeout else None,
        idle_seconds=options.chunk_timeout / 1000 if options.chunk_timeout else None,
        models={name: _model(model, section) for name, model in section.models.items()},
    )


def connection_of(section: ProviderSection) -> Connection:
    options = section.options
    endpoint = str(options.endpoint) if str(options.endpoint).startswith(("http://", "https://")) else None
    keys = (key.strip() for key in [options.api_key or "", *(options.api_keys or ())])
    return Connection(
        base_url=options.base_url or endpoint or section.api,
        api_keys=tuple(dict.fromkeys(filter(None, keys))),
        headers=options.headers,
        model_headers={name: model.headers for name, model in section.models.items() if model.headers},
        account=Account.model_validate(options.model_dump(include=set(Account.model_fields), exclude_none=True)),
    )


def retries_of(section: RetriesSection) -> Retries:
    """A bound that the person has set is the bound. Without one, an outage is sat out for a day."""
    given = section.model_dump(exclude_none=True)
    patience = given.setdefault("patience_seconds", 0.0 if section.attempts else _A_DAY)
    return Retries(**given, max_asked_seconds=None if section.max_delay_seconds or not patience else patience)


def _model(section: ModelSection, provider: ProviderSection) -> Model:
    inputs = section.modalities.input
    return Model(
        wire_id=section.id,
        name=section.name,
        package=section.npm and section.npm.removeprefix("aisdk:"),
        context_limit=section.limit.context,
        input_limit=section.limit.input,
        output_limit=section.limit.output,
        prices=section.cost and Prices.model_validate(section.cost.model_dump()),
        reasoning=section.reasoning,
        images=section.attachment if inputs is None else "image" in inputs,
        options=provider.body | section.options | section.settings | section.body,
        variants={name: options for name, options in section.variants.items() if not options.get("disabled")},
    )
