"""Forks and imports."""

import asyncio
import re
from pathlib import Path

from outlast.clients.sdk import importing, loading
from outlast.clients.sdk.connection import Connection
from outlast.errors import UsageError
from outlast.ids import derived_id, new_session_id, now_ms
from outlast.jobs import control, copies, secrets
from outlast.jobs.scope import Scope
from outlast.store import Transaction
from outlast.store.records import Session
from outlast.text import one_line
from outlast.transcript import Message, UserMessage


async def fork(connection: Connection, session_id: str, step: int | None) -> str:
    scope, messages = await connection.store.read(lambda tx: (Scope.of(tx, session_id), tx.transcripts.of(session_id)))
    source = scope.session
    if step is not None and not 0 <= step <= source.step:
        raise UsageError(f"There is no step {step}. The session has {source.step}.")
    copy_id = new_session_id()
    copy = Session(
        id=copy_id,
        root_id=copy_id,
        title=one_line(f"Fork of {source.title}", 80),
        agent=scope.root.agent,
        model=source.model,
        workspace=source.worktree.origin if source.worktree else source.workspace,
        in_git=source.in_git,
        created=now_ms(),
        todos=source.todos if step is None else (),
        job=scope.job.model_copy(update={"secrets_id": secrets.duplicate(connection.home, scope.job.secrets_id)}),
    )
    kept = [message for message in messages if step is None or message.info.step <= step]
    await connection.store.write(copy_id, copies.create, copy, kept)
    return copy_id


async def import_file(connection: Connection, path: Path, directory: Path | str | None) -> str:
    imported = await asyncio.to_thread(importing.read, path, connection.progress)
    info = imported.info
    session_id = info.id if re.fullmatch(r"ses_[0-9A-Za-z]{1,60}", info.id) else derived_id("ses", info.id)
    place = directory or (info.directory if Path(info.directory).is_dir() else ".")
    workspace = loading.workspace_at(place, loading.environment_or_ours(None))
    last = [message.info for message in imported.messages if isinstance(message.info, UserMessage)][-1]
    session = Session(
        id=session_id,
        root_id=session_id,
        title=one_line(info.title, 80),
        agent=last.agent,
        model=last.model,
        workspace=workspace,
        in_git=(workspace.root / ".git").exists(),
        created=now_ms(),
        todos=info.todos,
    )
    await connection.store.write(session_id, _add, session, imported.messages)
    return session_id


def _add(tx: Transaction, session: Session, messages: list[Message]) -> None:
    if tx.sessions.find(session.id):
        raise UsageError(f"{session.id} is here already. Delete it first, or fork it.")
    copies.create(tx, control.unconfigured(tx, session), messages)
