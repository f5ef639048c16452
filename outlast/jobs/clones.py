"""What the store holds of a job's clone."""

from outlast.store import Transaction
from outlast.workspaces.worktrees.surveying import Copies


def copies(tx: Transaction, root_id: str) -> Copies:
    """What a rebuilt clone would have."""
    root = tx.sessions.find(root_id)
    if root is None or root.origin is None:
        return Copies()
    return Copies(
        root.origin.shared or root.origin.base, {file.path: file.content for file in tx.team.carried(root_id)}
    )
