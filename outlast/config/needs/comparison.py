"""The two configurations that are compared."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pydantic import BaseModel

from outlast.config.assembly import Assembly
from outlast.config.layer import Layer
from outlast.models import secret_values

_CREDENTIAL = re.compile("auth|key|token|secret|passw|credential", re.IGNORECASE)


@dataclass(frozen=True)
class Comparison:
    own: Assembly
    """The person's layers alone."""
    full: Assembly
    has_own_plugins: bool

    @property
    def layers(self) -> list[Layer]:
        """The project's."""
        return [layer for layer in self.full.layers if layer.in_project]

    def where(self, *paths: tuple[str, ...]) -> str:
        """The project's last word on any of these keys."""
        for layer in reversed(self.layers):
            for path in paths:
                if layer.table.has(*path):
                    return layer.table.where(*path)
        return self.layers[-1].table.source if self.layers else "the project"

    def shown(self, text: str) -> str:
        """With each credential put back as the reference that brought it. The project's own words are never hidden."""
        for value, reference in self._credentials:
            text = text.replace(value, reference)
        return text

    @cached_property
    def _credentials(self) -> list[tuple[str, str]]:
        keys = secret_values(self.own.settings, self.own.secrets)
        found = dict.fromkeys(keys, "{your key}")
        for layer in self.full.layers:
            for reference, value in layer.references.values.items():
                is_variable = reference.startswith("{env:") and _CREDENTIAL.search(reference)
                if value and (value in keys or is_variable or reference in layer.references.private):
                    found[value] = reference
        return sorted(found.items(), key=lambda pair: -len(pair[0]))


def differing(before: BaseModel, after: BaseModel, *, but: Collection[str] = ()) -> dict[str, Any]:
    """The new value of each field that has one."""
    names = {name for name, value in after if name not in but and value != getattr(before, name)}
    return after.model_dump(mode="json", include=names)
