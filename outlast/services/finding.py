"""Picking jobs from among many, and the prompts that they were given."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from outlast.contracts.transcript import TextPart
from outlast.services.views import SessionInfo
from outlast.store import Transaction
from outlast.store.session import Session
from outlast.store.triage import Names

_SESSIONS_RECALLED = 10
_PROMPTS_RECALLED = 100
_SHORTEST_ID = 6
"""A shorter word would be found by chance in ids, and in the branches that are named after them."""


@dataclass(frozen=True, kw_only=True)
class Wanted:
    """What a root must have. All that is given must hold."""

    states: Collection[str] = ()
    search: str = ""
    """As `searcher` takes it."""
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
    matches = searcher(tx, wanted.search)
    matching = [tree for root_id, tree in trees.items() if matches(root_id) and _is_under(tree, wanted.under)]
    kept = [session for tree in (matching[-limit:] if limit else matching) for session in tree]
    return _found(sorted(kept, key=lambda session: (session.created, session.id)), len(matching))


def _found(sessions: Sequence[Session], total: int) -> Found:
    folders = {session.id: session.folder for session in sessions if not session.parent_id}
    return Found(list(map(SessionInfo.of, sessions)), folders, max(0, total - len(folders)))


def _is_under(tree: Sequence[Session], folder: Path | None) -> bool:
    root = next((session for session in tree if not session.parent_id), tree[0])
    return folder is None or Path(root.folder).is_relative_to(folder)


def searcher(tx: Transaction, search: str, root_id: str | None = None) -> Callable[[str], bool]:
    """Tells by its id whether a session matches: it has each word, in any case, in its names or in those below it."""
    if not (words := set(search.casefold().split())):
        return lambda _: True
    sessions = {names.id: names for names in tx.triage.names(root_id)}
    found: defaultdict[str, set[str]] = defaultdict(set)
    for names in sessions.values():
        own, holder = _words_in(names, words), names.id
        while holder in sessions and not own <= found[holder]:
            found[holder] |= own
            holder = sessions[holder].parent_id
    return lambda session_id: found[session_id] == words


def _words_in(names: Names, words: set[str]) -> set[str]:
    # The folder of one that is not a root may be a worktree in the home.
    plain = f"{names.title} {names.pull_url} {'' if names.parent_id else names.folder}".casefold()
    ids = f"{names.id} {names.branch}".casefold()
    return {word for word in words if word in plain or (len(word) >= _SHORTEST_ID and word in ids)}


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
