"""What a project's agents may do, and which models they can have."""

from typing import Self

from outlast.contracts.settings import Action, Agent
from outlast.contracts.transcript import Shape
from outlast.models import Route
from outlast.permissions import Policy

ABILITIES = (
    "read",
    "list",
    "glob",
    "grep",
    "write",
    "edit",
    "bash",
    "lsp",
    "webfetch",
    "skill",
    "todowrite",
    "task",
    "question",
    "external_directory",
)


class Ability(Shape):
    name: str
    action: Action
    exceptions: dict[str, Action]
    """By pattern, in order: the last match wins."""


class AgentInfo(Shape):
    name: str
    description: str
    mode: str
    hidden: bool
    model: str | None
    steps: int | None
    abilities: tuple[Ability, ...]
    notes: tuple[str, ...]

    @classmethod
    def of(cls, agent: Agent, policy: Policy) -> Self:
        abilities = {}
        for name in ABILITIES:
            base, *rules = policy.book.in_force(name)
            differs = any(rule.action != base.action for rule in rules)
            exceptions = {rule.pattern: rule.action for rule in rules if differs}
            abilities[name] = Ability(name=name, action=base.action, exceptions=exceptions)
        may_not_edit = abilities["edit"].action == "deny"
        notes = {
            "It may create files, and not change existing ones.": may_not_edit and abilities["write"].action != "deny",
            "A command that may change files asks, unless a rule allows it.": may_not_edit and policy.offers("bash"),
            "Plan mode: neither it nor its subagents change a file unasked.": agent.plan_mode,
        }
        return cls(
            **agent.model_dump(include={"name", "description", "mode", "hidden", "steps"}),
            model=str(agent.model) if agent.model else None,
            abilities=tuple(abilities.values()),
            notes=tuple(note for note, applies in notes.items() if applies),
        )


class ModelInfo(Shape):
    id: str
    context_limit: int | None
    output_limit: int | None
    input_price: float | None
    output_price: float | None
    """Dollars for a million tokens."""

    @classmethod
    def of(cls, way: Route) -> Self:
        return cls(
            id=str(way.ref),
            context_limit=way.context_limit,
            output_limit=way.output_limit,
            input_price=round(way.tariff.price("input"), 6) if way.tariff else None,
            output_price=round(way.tariff.price("output"), 6) if way.tariff else None,
        )
