"""An agent's ordered rules, and the approvals that people have given for good."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from outlast.contracts.settings import Rule
from outlast.permissions.patterns import covers, is_catch_all, literal, matches
from outlast.permissions.verdict import Check

Test = Callable[[str], bool]
"""Whether a rule's pattern applies to the thing in question."""

_VERBS = {"allow": "allows", "ask": "asks about", "deny": "denies"}
# A subagent has these only by a rule that names them.
_WITHHELD = ("task", "todowrite")
_GUARDED = ("external_directory", "read", "doom_loop")


def is_protection(rule: Rule) -> bool:
    """A denial or a question of the person's, or a built-in guard."""
    return rule.standing == "own" and rule.action != "allow" and (rule.is_configured or rule.permission in _GUARDED)


@dataclass(frozen=True)
class Rulebook:
    rules: Sequence[Rule]
    grants: Sequence[Rule]
    subagent: bool

    def about(self, permission: str) -> list[Rule]:
        if self.subagent and permission in _WITHHELD:
            rules = [rule for rule in self.rules if matches(rule.permission, permission)]
            named = [rule for rule in rules if rule.permission == permission or rule.action == "deny"]
            return [Rule(permission=permission, action="deny", origin="built-in, for subagents"), *named]
        if permission == "write":
            return self._about_creating()
        return [rule for rule in self.rules if matches(rule.permission, permission)]

    def last(self, permission: str, test: Test) -> Rule | None:
        return next((rule for rule in reversed(self.about(permission)) if test(rule.pattern)), None)

    def in_force(self, permission: str) -> list[Rule]:
        """The last catch-all and the exceptions after it."""
        rules = self.about(permission)
        start = max((index for index, rule in enumerate(rules) if is_catch_all(rule.pattern)), default=None)
        return [Rule(permission=permission, action="ask", origin="no rule"), *rules] if start is None else rules[start:]

    def check(self, permission: str, subject: str, *, always: str | None, test: Test | None = None) -> Check:
        rule = self.last(permission, test or (lambda pattern: matches(pattern, subject)))
        if rule is None:
            return self.granted(
                Check(permission, subject, "ask", f"No rule covers {permission} {subject}.", None, always)
            )
        # An approval for good must not reach past the rule that asks, lest it undo another.
        if always and not is_catch_all(rule.pattern) and not covers(rule.pattern, always):
            always = literal(subject)
        reason = f'The rule {rule.permission} "{rule.pattern}" ({rule.origin}) {_VERBS[rule.action]} {subject}.'
        return self.granted(Check(permission, subject, rule.action, reason, rule, always))

    def granted(self, check: Check) -> Check:
        """An approval turns "ask" into "allow", and never touches "deny"."""
        for grant in self.grants if check.action == "ask" else ():
            within = check.rule is None or grant.pattern == check.pattern or covers(check.rule.pattern, grant.pattern)
            if grant.permission == check.permission and matches(grant.pattern, check.pattern) and within:
                return replace(
                    check, action="allow", reason=f'It was approved for good: "{grant.pattern}".', rule=grant
                )
        return check

    def _about_creating(self) -> list[Rule]:
        """`edit` governs new files too, but gives way to a `write` rule that was written beside it."""
        rules: list[Rule] = []
        for rule in self.rules:
            if matches(rule.permission, "edit") or matches(rule.permission, "write"):
                beside = [item for item in rules if item.permission == "write" and item.layer == rule.layer]
                yields = rule.permission == "edit" and is_catch_all(rule.pattern)
                rules += [rule, *beside] if yields else [rule]
        return rules
