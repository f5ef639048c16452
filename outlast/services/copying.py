"""Forks and imports."""

import asyncio
import re
from pathlib import Path

from outlast.base.errors import UsageError
from outlast.base.ids import derived_id, new_session_id, now_ms
from outlast.base.text import one_line
from outlast.contracts.transcript import Message, UserMessage
from outlast.jobs import control, copies, secrets
from outlast.jobs.scope import Scope
from outlast.services import importing, loading
from outlast.services.caller import Caller
from outlast.store import Transaction
from outlast.store.records import Told
from outlast.store.session import Notes, Session


async def fork(caller: Caller, session_id: str, step: int | None) -> str:
    scope, messages = await caller.store.read(lambda tx: (Scope.of(tx, session_id), tx.transcripts.of(session_id)))
    source = scope.session
    if source.terms.script_id:
        raise UsageError("A playbook cannot be forked. Fork one of its jobs.")
    if step is not None and not 0 <= step <= source.notes.step:
        raise UsageError(f"There is no step {step}. The session has {source.notes.step}.")
    copy_id, secrets_id = new_session_id(), secrets.duplicate(caller.home, scope.configuration.secrets_id)
    # With the same system prompt, it finds the provider's cache. What has changed since, it is told again.
    first_id = "" if source.parent_id else source.notes.told.first_id
    copy = Session(
        id=copy_id,
        root_id=copy_id,
        title=one_line(f"Fork of {source.title}", 80),
        agent=scope.root.agent,
        model=source.model,
        workspace=source.started_in,
        in_git=source.in_git,
        created=now_ms(),
        notes=Notes(todos=source.notes.todos if step is None else (), told=Told(first_id=first_id, latest_id=first_id)),
        terms=scope.root.terms.model_copy(update={"script_id": None}),
        configuration=scope.configuration.model_copy(update={"secrets_id": secrets_id}),
    )
    kept = [message for message in messages if step is None or message.info.step <= step]
    await caller.store.write(copy_id, copies.create, copy, kept)
    if source.worktree:
        caller.progress(f"The fork works in {copy.workspace.directory} itself, without the files of the worktree.")
    return copy_id


async def import_file(caller: Caller, path: Path, directory: Path | str | None) -> str:
    imported = await asyncio.to_thread(importing.read, path, caller.progress)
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
        notes=Notes(todos=info.todos),
    )
    await caller.store.write(session_id, _add, session, imported.messages)
    return session_id


def _add(tx: Transaction, session: Session, messages: list[Message]) -> None:
    if tx.sessions.find(session.id):
        raise UsageError(f"{session.id} is here already. Delete it first, or fork it.")
    copies.create(tx, control.unconfigured(tx, session), messages)
