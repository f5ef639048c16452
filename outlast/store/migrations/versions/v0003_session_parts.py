"""Splits a session's record into parts, gives listings real columns, and lets a call name what it waits for.

The old column goes, so that an older worker that is still running fails and changes nothing.
"""

import json
from typing import Any

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, LargeBinary, Text, cast, column, false, func, select, table, update

revision = "0003"
down_revision = "0002"

_Json = dict[str, Any]

_PARTS = ("identity", "terms", "standing", "notes", "accounts")
_TERMS = "until answer_schema budget auto traceparent"
_STANDING = "state pending notice nudges insists"
_NOTES = """step reply_due prompt_id steps_since_input replies_cut_short false_endings idle_checks bad_answers
    ran_commands detour instructions_seen repeats todos job_follows job_mark context undone last_restored background
    merge_report trace"""
_ACCOUNTS = "usage tree_usage clock effects_begun"
# Reasons were bare sentences. The first phrase that one contains gives its code.
_CODES = {
    "Suspending after": "suspending",
    "Checking: ": "checking",
    "The check passed": "check_passed",
    "Needs approval": "approval",
    "Needs an answer": "question",
    " is suspended. ": "subagent_suspended",
    "The outcome is unknown": "unknown_outcome",
    " on request.": "requested",
    "higher --max-cost": "max_cost",
    "higher --max-tokens": "max_tokens",
    "higher --max-steps": "max_steps",
    "higher --max-time": "max_time",
    "The tenant's spending limit": "tenant_limit",
    "The disk of ": "disk_full",
    "The check has failed": "check_failing",
    "record was set back": "set_back",
    "Stopped together with": "parent_stopped",
    "It timed out after": "timed_out",
    "Its workflow ": "workflow_ended",
    "It ran with --direct": "process_ended",
    "never fitted the schema": "bad_answer",
    "reaching its output limit": "output_limit",
    "refused to answer": "refused",
}


def upgrade() -> None:
    added: list[Column[Any]] = [
        Column("parent_id", Text),
        Column("state", Text, nullable=False, server_default="failed"),
        Column("hindered", Boolean, nullable=False, server_default=false()),
        Column("directory", Text, nullable=False, server_default=""),
        *(Column(name, BigInteger, nullable=False, server_default="0") for name in ("created", "updated", "revision")),
        *(Column(part, Text, nullable=False, server_default="{}") for part in _PARTS),
    ]
    for new in added:
        op.add_column("sessions", new)
    sessions = table("sessions", column("id"), column("data"), *(column(new.name, new.type) for new in added))
    connection = op.get_bind()
    is_sqlite = connection.dialect.name == "sqlite"
    raw = cast(sessions.c.data, LargeBinary) if is_sqlite else func.convert_to(sessions.c.data, "UTF8")
    for session_id, data in connection.execute(select(sessions.c.id, raw)).all():
        connection.execute(update(sessions).where(sessions.c.id == session_id).values(_row(bytes(data))))
    _drop_column("sessions", "data")
    for name in ("parent_id", "directory", "created"):
        op.create_index(f"ix_sessions_{name}", "sessions", [name])
    op.create_index("ix_sessions_hindered", "sessions", ["root_id", "hindered"])

    _drop_column("ledger", "request_hash")
    op.add_column("ledger", Column("awaits", Text))


def _drop_column(table_name: str, name: str) -> None:
    with op.batch_alter_table(table_name) as batch:  # SQLite before 3.35 cannot, so there the table is made anew.
        batch.drop_column(name)


def _row(data: bytes) -> _Json:
    try:
        return _split(json.loads(data))
    except (ValueError, LookupError, TypeError, AttributeError):  # It was damaged before, and stays so.
        return {"identity": data.decode(errors="replace")}


def _split(old: _Json) -> _Json:
    """What is not named here stays in the identity, and so do fields that no release knows."""
    job = old.pop("job", None)
    terms = _take(job or {}, _TERMS) | _take(old, "assignment")
    accounts = _take(job or {}, "baseline") | _take(old, _ACCOUNTS)
    hold, outage = old.pop("hold", None), old.pop("outage", "")
    standing = _take(old, _STANDING) | {
        "reason": _reason(old.pop("reason", ""), "provider_wait" if outage else "error"),
        "hold": _reason(hold) if hold else None,
        "outage": outage,
        "stop": _stop(old.pop("stop", None)),
        "ended_as": _stop(old.pop("ended_as", None)),
    }
    notes, stamps = _take(old, _NOTES), _take(old, "updated revision")
    parts = zip(_PARTS, (old | {"configuration": job}, terms, standing, notes, accounts), strict=True)
    return {
        **{name: json.dumps(part, ensure_ascii=False, separators=(",", ":")) for name, part in parts},
        **stamps,
        "parent_id": old.get("parent_id"),
        "state": standing["state"],
        "hindered": bool(hold or outage),
        "directory": old["workspace"]["directory"],
        "created": old["created"],
    }


def _take(fields: _Json, names: str) -> _Json:
    return {name: fields.pop(name) for name in names.split() if name in fields}


def _reason(text: str, otherwise: str = "error") -> _Json:
    code = next((code for phrase, code in _CODES.items() if phrase in text), otherwise)
    return {"code": code if text else "", "text": text}


def _stop(stop: _Json | None) -> _Json | None:
    return stop and stop | {"reason": _reason(stop["reason"])}
