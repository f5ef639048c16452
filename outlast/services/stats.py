"""What jobs have cost, which tools fail, and which skills are used."""

from collections import Counter

from outlast.contracts.transcript import AssistantMessage, Shape, Tokens
from outlast.store import Transaction


class ToolStats(Shape):
    calls: int
    failures: int


class Stats(Shape):
    sessions: int
    steps: int
    cost: float
    tokens: Tokens
    cost_by_model: dict[str, float]
    tools: dict[str, ToolStats]
    skills: dict[str, int]
    unpriced_models: tuple[str, ...] = ()
    """Those with calls whose price is not known, which the costs leave out."""


def gather(tx: Transaction, since: int) -> Stats:
    costs: dict[str, float] = {}
    unpriced: set[str] = set()
    calls, failures, skills = Counter[str](), Counter[str](), Counter[str]()
    tokens, steps, sessions = Tokens(), 0, [session for session in tx.sessions.listing() if session.updated >= since]
    for session in sessions:
        # A fork or an import holds copies of steps that were paid for elsewhere.
        begun = max(since, session.created)
        for message in tx.transcripts.of(session.id):
            if isinstance(info := message.info, AssistantMessage) and info.time.created >= begun:
                model = f"{info.provider_id}/{info.model_id}"
                costs[model], tokens, steps = costs.get(model, 0) + info.cost, tokens + info.tokens, steps + 1
                unpriced.update([model] if info.unpriced else [])
                calls.update(call.tool for call in message.calls)
                failures.update(call.tool for call in message.calls if call.failed)
                loaded = (call.state for call in message.calls if call.tool == "skill" and not call.failed)
                skills.update(getattr(state, "title", "") for state in loaded)
    return Stats(
        sessions=len(sessions),
        steps=steps,
        cost=sum(costs.values()),
        tokens=tokens,
        cost_by_model=costs,
        unpriced_models=tuple(sorted(unpriced)),
        tools={name: ToolStats(calls=count, failures=failures[name]) for name, count in calls.most_common()},
        skills=dict(skills.most_common()),
    )
