"""Jobs whose workspace is a worker's. That worker reads their configuration, and has their keys."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from outlast.clients.sdk import loading
from outlast.clients.sdk.connection import Connection
from outlast.clients.sdk.terms import Wishes, checked_budget
from outlast.errors import UsageError
from outlast.home import is_team
from outlast.ids import now_ms
from outlast.jobs import control, placement, secrets
from outlast.settings import Budget, Secrets
from outlast.store import Transaction
from outlast.store.inbox import Input
from outlast.store.records import Origin, Session
from outlast.text import clean
from outlast.transcript import ModelRef
from outlast.workspace import Workspace

_NOWHERE = Path("/not-cloned-yet")


def origin_of(url: str, ref: str | None, *, push: bool, trust: loading.Trust) -> Origin:
    if not url.strip() or url.startswith("-") or (ref or "").startswith("-"):
        raise UsageError("A repository's address and its ref must be given, and may not begin with a dash.")
    with suppress(ValueError):
        if url.startswith("http") and "@" in urlsplit(url).netloc:
            raise UsageError("That address holds a credential, and would be stored. Give git on the workers its own.")
    address = str(Path(url).resolve()) if not is_team() and Path(url).exists() else url
    return Origin(url=clean(address), ref=clean(ref or ""), push=push, trust=trust is True)


def terms_of(wishes: Wishes) -> control.Terms:
    return control.Terms(
        agent=wishes.agent and clean(wishes.agent),
        model=loading.parse_model(wishes.model),
        auto=wishes.auto,
        until=wishes.until and clean(wishes.until),
        answer_schema=wishes.schema,
        budget=checked_budget(Budget(), wishes.budget),
        traceparent=wishes.traceparent,
        clears=wishes.clears,
    )


def lend(connection: Connection, environment: Mapping[str, str]) -> str | None:
    """The embedded worker has no keys of its own, so it gets this shell's."""
    return None if is_team() else secrets.save(connection.home, Secrets(environment=dict(environment)))


def start(
    tx: Transaction, session_id: str, title: str, origin: Origin, lent: str | None, item: Input, terms: control.Terms
) -> None:
    if tx.sessions.find(session_id) is None:
        session = Session(
            id=session_id,
            root_id=session_id,
            title=title,
            agent="",
            model=ModelRef(provider_id="", model_id=""),
            workspace=Workspace(directory=_NOWHERE, root=_NOWHERE, user_home=_NOWHERE),
            in_git=True,
            created=now_ms(),
            origin=origin,
            host=placement.choose(tx) if is_team() else "",
        )
        control.create(tx, control.unconfigured(tx, session))
        reconfigure(tx, session_id, lent, origin.trust)
    control.prompt(tx, session_id, item, terms)


def reconfigure(tx: Transaction, root_id: str, lent: str | None, trust: bool) -> None:
    root = tx.sessions.get(root_id)
    if root.origin is None or root.job is None:
        raise UsageError(f"This job's configuration is on the host {root.host}. Reload it from there.")
    job = root.job.model_copy(update={"secrets_id": lent or root.job.secrets_id})
    tx.sessions.change(root_id, job=job, origin=root.origin.but(is_configured=False, trust=trust or root.origin.trust))
