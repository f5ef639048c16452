"""Keeps provider keys out of what tools see, and out of what is stored."""

from dataclasses import replace

from pydantic import JsonValue

from outlast.activities.tools.base import ToolResult
from outlast.base.home import Home
from outlast.base.text import clean
from outlast.contracts.settings import Secrets, Settings
from outlast.jobs.secrets import JOB_HOME_VARIABLE
from outlast.models import key_variables, masked, secret_values

_OUR_OWN_CREDENTIALS = {"OUTLAST_DATABASE_URL", "OUTLAST_SERVER_PASSWORD", "TEMPORAL_API_KEY"}


class Masker:
    def __init__(self, settings: Settings, secrets: Secrets) -> None:
        self._settings = settings
        self.secrets = secrets
        self._values = secret_values(settings, secrets)

    def environment(self, home: Home) -> dict[str, str]:
        of_forges = self.secrets.forge.variables if self.secrets.forge else ()
        hidden = {*key_variables(self._settings), *_OUR_OWN_CREDENTIALS, *of_forges}
        return {
            name: value
            for name, value in self.secrets.environment.items()
            if name in self._settings.pass_keys or not (name in hidden or value in self._values)
        } | {JOB_HOME_VARIABLE: str(home.path)}

    def text(self, text: str) -> str:
        return clean(masked(text, self._values))

    def result(self, result: ToolResult | str) -> ToolResult | str:
        if isinstance(result, str):
            return self.text(result)
        metadata = {name: self._json(value) for name, value in result.metadata.items()}
        return replace(result, output=self.text(result.output), metadata=metadata)

    def _json(self, value: JsonValue) -> JsonValue:
        if isinstance(value, dict):
            return {name: self._json(item) for name, item in value.items()}
        if isinstance(value, list):
            return [self._json(item) for item in value]
        return self.text(value) if isinstance(value, str) else value
