"""What the rules say of a call."""

from dataclasses import dataclass

from outlast.contracts.settings import Action, Rule

_STRICTEST_FIRST: tuple[Action, ...] = ("deny", "ask", "allow")


def is_stricter(action: Action, than: Action) -> bool:
    return _STRICTEST_FIRST.index(action) < _STRICTEST_FIRST.index(than)


@dataclass(frozen=True)
class Check:
    """One thing that a call would do, judged."""

    permission: str
    pattern: str
    action: Action
    reason: str
    rule: Rule | None = None
    always: str | None = None
    """What an approval for good would allow. None if it must be asked each time."""


@dataclass(frozen=True)
class Verdict:
    checks: tuple[Check, ...]

    @property
    def action(self) -> Action:
        actions = {check.action for check in self.checks}
        return next((action for action in _STRICTEST_FIRST if action in actions), "allow")

    @property
    def deciding(self) -> list[Check]:
        action = self.action
        return [check for check in self.checks if check.action == action]
