"""Whether a job can run on the models that it names."""

from outlast.errors import ConfigError
from outlast.models import route
from outlast.settings import Agent, Budget, Secrets, Settings
from outlast.transcript import ModelRef


def check_models(model: ModelRef, agent: Agent, budget: Budget, settings: Settings, secrets: Secrets) -> None:
    """Raises `ConfigError` if the model or a fallback cannot be reached, or would escape the cost limit."""
    for ref in (model, *agent.fallback):
        if route(ref, settings, secrets).prices is None and budget.cost is not None:
            raise ConfigError(
                f"The job has a cost limit, but no price is known for {ref}. Set "
                f'provider.{ref.provider_id}.models."{ref.model_id}".cost to {{"input": ..., "output": ...}} in '
                "dollars for a million tokens, or limit tokens or steps instead."
            )
