"""Whether a job can run on the models that it names."""

from outlast.base.errors import ConfigError
from outlast.contracts.settings import Agent, Secrets, Settings
from outlast.contracts.transcript import ModelRef
from outlast.models import Route, route


def check_models(model: ModelRef, agent: Agent, cost_limit: float | None, settings: Settings, secrets: Secrets) -> None:
    """Raises `ConfigError` if the model or a fallback cannot be reached, or would escape the cost limit."""
    for ref in (model, *agent.fallback):
        check_price(route(ref, settings, secrets), cost_limit)


def check_price(way: Route, cost_limit: float | None) -> None:
    if way.tariff is None and cost_limit is not None:
        raise ConfigError(
            f"The job has a cost limit, but no price is known for {way.ref}. Set "
            f'provider.{way.ref.provider_id}.models."{way.ref.model_id}".cost to {{"input": ..., "output": ...}} in '
            "dollars for a million tokens, or limit tokens or steps instead."
        )
