"""Models and how to reach them. Clients use this too, so it never imports LiteLLM."""

from outlast.models.choice import default_model, usable_models
from outlast.models.keys import key_variables, masked, secret_values
from outlast.models.routes import Route, route

__all__ = ["Route", "default_model", "key_variables", "masked", "route", "secret_values", "usable_models"]
