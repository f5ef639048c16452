"""What Temporal's web UI shows of a session."""

from collections.abc import Sequence

from temporalio import workflow
from temporalio.common import SearchAttributeKey

from outlast.contracts.display import AGENT, PROJECT, ROOT, STATE, dollars, plain
from outlast.contracts.session import Labels, Status

_MOST_WAITS = 10


def show(title: str, status: Status, labels: Labels | None) -> None:
    # A run that was continued as new has no summary, so the details carry the title too.
    workflow.set_current_details(f"{plain(title)}\n\n{_details(status)}")
    if labels is None:
        return
    wanted = {AGENT: labels.agent, PROJECT: labels.project, ROOT: labels.root, STATE: status.state}
    keys = {SearchAttributeKey.for_keyword(name): value for name, value in wanted.items()}
    current = workflow.info().typed_search_attributes
    if changes := [key.value_set(value) for key, value in keys.items() if current.get(key) != value]:
        workflow.upsert_search_attributes(changes)


def listed(waits: Sequence[str]) -> str:
    more = f"; and {len(waits) - _MOST_WAITS:,} more" if len(waits) > _MOST_WAITS else ""
    named = "; ".join(filter(None, waits[:_MOST_WAITS]))
    return named and named + more


def _details(status: Status) -> str:
    sections = [
        f"**{status.state}** · step {status.step} · {dollars(status.cost, status.unpriced)}",
        plain(status.reason),
    ]
    if status.pending:
        sections.append("**Waits for a person**")
        sections.append("\n".join(f"- {item.kind} `{item.id}`: {plain(item.title)}" for item in status.pending))
    if status.todos:
        sections.append("**Todos**")
        sections.append("\n".join(f"- {plain(todo)}" for todo in status.todos))
    sections.append(plain(status.notice))
    return "\n\n".join(filter(None, sections))
