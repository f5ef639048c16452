"""A plugin as a package. Install it into the environment that outlast runs in."""

from typing import Literal

from outlast.plugins import Blocked, Context, Plugin, ToolCall

plugin = Plugin("tickets")


@plugin.tool(idempotent=True)
def file_ticket(title: str, context: Context, severity: Literal["low", "high"] = "low") -> str:
    """File a ticket for a problem that is outside this job."""
    # Named by the key, a second attempt after a crash writes the same ticket and not another.
    ticket = context.directory / "tickets" / f"{context.idempotency_key}.txt"
    ticket.parent.mkdir(exist_ok=True)
    ticket.write_text(f"[{severity}] {title}\n")
    return f"Filed as {ticket.name}"


@plugin.before_tool
def guard_the_tickets(call: ToolCall, context: Context) -> None:
    if call.tool in ("write", "edit") and "tickets/" in str(call.arguments):
        raise Blocked("Tickets are filed with file_ticket.")
