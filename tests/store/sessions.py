"""Bare sessions, for tests of the store alone."""

from outlast.contracts.transcript import ModelRef
from outlast.contracts.workspace import Workspace
from outlast.store.session import Session

ROOT = "ses_root"


async def add(store, session_id, parent_id=None):
    session = Session(
        id=session_id,
        parent_id=parent_id,
        root_id=ROOT if parent_id else session_id,
        title="t",
        agent="build",
        model=ModelRef.parse("a/b"),
        workspace=Workspace(directory="/w", root="/w", user_home="/h"),
        created=1,
    )
    await store.write(session_id, lambda tx: tx.sessions.add(session))
