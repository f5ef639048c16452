"""Bringing back the work of a job that ran in a worktree."""

import asyncio

from outlast import worktrees
from outlast.clients.sdk.connection import Connection
from outlast.errors import OutlastError, UsageError
from outlast.jobs import control


async def merge(connection: Connection, session_id: str) -> None:
    session = await connection.store.read(lambda tx: tx.sessions.get(session_id))
    if (worktree := session.worktree) is None:
        raise UsageError(f"{session_id} has no worktree, or has been merged already.")
    if session.active:
        raise UsageError(f"The job is {session.state}. Let it finish, or abort it.")
    # A subagent's branch begins from uncommitted work, which must not come back as a commit.
    way = worktrees.merge_into_files if session.parent_id else worktrees.merge_into_branch
    if conflicts := await asyncio.to_thread(way, worktree, session.workspace, session.title):
        raise OutlastError(
            f"Nothing was merged, because these files conflict: {', '.join(conflicts)}.\n"
            f"The work is committed on {worktree.branch}. To settle it by hand: git merge {worktree.branch}"
        )
    await connection.store.write(session_id, control.leave_worktree, session_id)
    await asyncio.to_thread(worktrees.remove, worktree, session.workspace)
