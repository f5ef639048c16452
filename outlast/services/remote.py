"""Jobs whose workspace is a worker's. That worker reads their configuration, and has their keys."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from outlast.base.errors import UsageError
from outlast.base.home import is_team
from outlast.base.ids import now_ms
from outlast.base.text import clean
from outlast.contracts.settings import Secrets
from outlast.contracts.transcript import ModelRef
from outlast.contracts.workspace import Workspace
from outlast.jobs import control, placement, secrets
from outlast.jobs.orders import Order
from outlast.services import loading
from outlast.services.caller import Caller
from outlast.store import Transaction
from outlast.store.inbox import Input
from outlast.store.records import Origin
from outlast.store.session import Session

_NOWHERE = Path("/not-cloned-yet")


def origin_of(url: str, ref: str | None, *, push: bool, trust: loading.Trust) -> Origin:
    if not url.strip() or url.startswith("-") or (ref or "").startswith("-"):
        raise UsageError("A repository's address and its ref must be given, and may not begin with a dash.")
    with suppress(ValueError):
        if url.startswith("http") and "@" in urlsplit(url).netloc:
            raise UsageError("That address holds a credential, and would be stored. Give git on the workers its own.")
    address = str(Path(url).resolve()) if not is_team() and Path(url).exists() else url
    return Origin(url=clean(address), ref=clean(ref or ""), push=push, trust=trust is True)


def lend(caller: Caller, environment: Mapping[str, str]) -> str | None:
    """The embedded worker has no keys of its own, so it gets this shell's."""
    return None if is_team() else secrets.save(caller.home, Secrets(environment=dict(environment)))


def start(tx: Transaction, session_id: str, title: str, lent: str | None, item: Input, order: Order) -> None:
    origin = order.origin
    assert origin is not None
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
    control.prompt(tx, session_id, item, order)


def reconfigure(tx: Transaction, root_id: str, lent: str | None, trust: bool) -> None:
    root = tx.sessions.get(root_id)
    if root.origin is None or root.configuration is None:
        raise UsageError(f"This job's configuration is on the host {root.host}. Reload it from there.")
    configuration = root.configuration.model_copy(update={"secrets_id": lent or root.configuration.secrets_id})
    origin = root.origin.but(is_configured=False, trust=trust or root.origin.trust)
    tx.sessions.set_identity(root_id, configuration=configuration, origin=origin)
