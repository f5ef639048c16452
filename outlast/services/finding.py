"""Picking jobs from among many, and the prompts that they were given."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from outlast.contracts.transcript import TextPart
from outlast.services.views import SessionInfo
from outlast.store import Transaction
from outlast.store.session import Session

_SESSIONS_RECALLED = 10
_PROMPTS_RECALLED = 100


@dataclass(frozen=True, kw_only=True)
class Wanted:
    """What a root must have. All that is given must hold."""

    states: Collection[str] = ()
    search: str = ""
    """Each word, in any case, somewhere in its tree's titles, ids, branches and pull requests, or in its folder."""
    under: Path | None = None
    """It was started in this folder, or below it."""


@dataclass(frozen=True)
class Found:
    sessions: list[SessionInfo]
    """Whole trees, oldest first."""
    folders: dict[str, str]
    """For each root, where it was started."""
    more: int
    """How many older roots the limit has left out."""


def latest(tx: Transaction, limit: int | None) -> Found:
    """So many of the newest, and all that are under way."""
    sessions = tx.sessions.listing(limit)
    return _found(sessions, tx.sessions.root_count())


def find(tx: Transaction, wanted: Wanted, limit: int | None) -> Found:
    """The newest that match."""
    trees: dict[str, list[Session]] = {}
    for session in tx.sessions.in_trees(wanted.states):
        trees.setdefault(session.root_id, []).append(session)
    matching = [tree for tree in trees.values() if _matches(tree, wanted)]
    kept = [session for tree in (matching[-limit:] if limit else matching) for session in tree]
    return _found(sorted(kept, key=lambda session: (session.created, session.id)), len(matching))


def _found(sessions: Sequence[Session], total: int) -> Found:
    folders = {session.id: session.folder for session in sessions if not session.parent_id}
    return Found(list(map(SessionInfo.of, sessions)), folders, max(0, total - len(folders)))


def _matches(tree: Sequence[Session], wanted: Wanted) -> bool:
    folder = next((session for session in tree if not session.parent_id), tree[0]).folder
    if wanted.under and not Path(folder).is_relative_to(wanted.under):
        return False
    text = "\n".join([folder, *(name for session in tree for name in _names(session))]).casefold()
    return all(word in text for word in wanted.search.casefold().split())


def _names(session: Session) -> Iterator[str]:
    yield from (session.title, session.id)
    if session.worktree:
        yield session.worktree.branch
    if session.pull:
        yield session.pull.url


def prompts(tx: Transaction, directory: str, first: str | None) -> list[str]:
    """What was said to this folder's latest sessions, newest first. That of the session `first` leads."""
    roots = [one for one in tx.sessions.listing(_SESSIONS_RECALLED, directory) if not one.parent_id]
    roots.sort(key=lambda root: -root.updated)
    ids = dict.fromkeys([*filter(None, [first]), *(root.id for root in roots if not root.terms.script_id)])
    return list(islice((text for session_id in ids for text in _said_to(tx, session_id)), _PROMPTS_RECALLED))


def _said_to(tx: Transaction, session_id: str) -> Iterator[str]:
    yield from (item.text for item in reversed(tx.inbox.queued(session_id)))
    for info in tx.transcripts.user_messages(session_id):
        parts = tx.transcripts.parts(info.id)
        yield from (part.text for part in parts if isinstance(part, TextPart) and not part.synthetic)
