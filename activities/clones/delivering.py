"""The result of a job on a clone: a patch in the store, and if asked for, a branch in the repository."""

import asyncio

from outlast import worktrees
from outlast.activities.clones.building import branch_of, git_in
from outlast.activities.host import Host
from outlast.jobs import secrets
from outlast.snapshots.diffs import Patch, between
from outlast.store import Transaction
from outlast.store.records import Session


def is_owed(session: Session) -> bool:
    return bool(session.origin and session.origin.is_built and session.origin.result_step != session.step)


async def deliver(host: Host, root: Session) -> None:
    """Safe to repeat."""
    origin = root.origin
    assert origin and root.job
    git = git_in(root.workspace.root, secrets.load(host.home, root.job.secrets_id).environment)
    head = await asyncio.to_thread(worktrees.commit, root.workspace, root.title)
    patch = Patch(files=tuple(await asyncio.to_thread(between, git, origin.base, head, "--binary")))
    if origin.push and root.active:
        await asyncio.to_thread(
            git.run, "push", "--quiet", "--force", "origin", f"{head}:refs/heads/{branch_of(root.id)}"
        )
    await host.store.write(root.id, _record, root, patch)


def _record(tx: Transaction, root: Session, patch: Patch) -> None:
    origin = tx.sessions.get(root.id).origin
    assert origin is not None
    tx.sessions.change(
        root.id, origin=origin.but(result_id=tx.blobs.put(patch.model_dump_json()), result_step=root.step)
    )
