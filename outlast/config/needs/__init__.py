"""What needs trust: the difference between the configuration with a project's layers and without them.

Both sides are as they take effect, so no spelling, dialect or reference makes a difference. A field that is neither
known to be harmless nor judged by a module here needs trust as soon as it differs.
"""

from collections.abc import Iterator

from outlast.config.needs import programs, protections, providers
from outlast.config.needs.change import Change, differing
from outlast.config.trust import Reason

_HARMLESS = {"model", "tool_output", "retries", "compaction"}
_JUDGED = {*programs.FIELDS, *protections.FIELDS, *providers.FIELDS}


def reasons_for(change: Change) -> Iterator[Reason]:
    yield from programs.reasons(change)
    yield from providers.reasons(change)
    yield from protections.reasons(change)
    for before, after in ((change.own.settings, change.full.settings), (change.own.secrets, change.full.secrets)):
        for field, value in differing(before, after, but=_HARMLESS | _JUDGED).items():
            yield Reason(change.where((field,)), f"changes {field}", value)
    for layer in change.layers:
        for where, name in layer.references.told:
            yield Reason(where, f"tells the model the value of your variable {name}", unasked_before=True)
