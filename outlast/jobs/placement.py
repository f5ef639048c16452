"""Which host a job is on."""

from outlast.base.errors import UsageError
from outlast.base.ids import now_ms
from outlast.jobs import states
from outlast.store import Fenced, Transaction
from outlast.store.team import HostRecord

HEARD_WITHIN_MS = 10_000


def is_alive(host: HostRecord) -> bool:
    return host.seen > now_ms() - HEARD_WITHIN_MS


def choose(tx: Transaction, wanted: str | None = None, but: str = "") -> str:
    """The least loaded one that has room."""
    jobs = tx.sessions.jobs_by_host()
    hosts = [host for host in tx.team.hosts() if host.name != but and wanted in (None, host.name)]
    with_room = [host for host in hosts if is_alive(host) and host.open and jobs.get(host.name, 0) < host.capacity]
    if not with_room:
        subject = f"The host {wanted} is not" if wanted else "No other host is" if but else "No host is"
        raise UsageError(f"{subject} up with room for a job. `outlast hosts` shows them.")
    return min(with_room, key=lambda host: jobs.get(host.name, 0) / host.capacity).name


def move(tx: Transaction, root_id: str, to: str | None = None) -> str:
    """From this moment the old host can record nothing. The new one rebuilds the workspace before its first step."""
    root = tx.sessions.get(root_id)
    if root.origin is None:
        raise UsageError("Only a job that was started with --repo can move, and by its root session.")
    host = choose(tx, to, but=root.host)
    origin = root.origin.but(generation=root.origin.generation + 1, is_built=False, is_configured=False)
    tx.sessions.set_identity(root_id, origin=origin)
    for member in tx.sessions.subtree(root_id):
        tx.sessions.set_identity(member.id, host=host)
        tx.ledger.fence(member.id)
        if member.active:
            states.stir(tx, member.id)
    tx.sessions.announce(root_id)
    return host


def keep_to(host: str, tx: Transaction, session_id: str) -> None:
    """The guard on all that a host's activities write."""
    if (session := tx.sessions.find(session_id)) and session.host != host:
        raise Fenced(session_id)
