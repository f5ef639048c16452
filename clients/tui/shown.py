"""What the store says of the session on the screen, apart from its transcript."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

from outlast.clients.sdk import Outlast, PendingRequest, Recap, SessionInfo
from outlast.contracts.transcript import UserMessage
from outlast.services.glancing import Glance
from outlast.services.live import Asked, Notice, SessionChanged, SessionDeleted


@dataclass
class Shown:
    session_id: str | None = None
    tree: dict[str, SessionInfo] = field(default_factory=dict)
    """Parents first."""
    glance: Glance | None = None
    recap: Recap | None = None
    pending: list[PendingRequest] = field(default_factory=list)
    """Of all jobs."""
    is_deleted: bool = False
    is_stalled: bool = False
    """It is running, but no worker is."""

    @classmethod
    async def of(cls, outlast: Outlast, session_id: str | None) -> Self:
        if session_id is None:
            return cls()
        tree = {info.id: info for info in await outlast.live.tree(session_id)}
        return cls(session_id, tree, await outlast.live.glance(session_id))

    @property
    def session(self) -> SessionInfo | None:
        return self.tree.get(self.session_id or "")

    @property
    def needs_the_stack(self) -> bool:
        session = self.session
        return session is not None and session.state == "running" and not (session.direct or session.host)

    @property
    def requests(self) -> list[PendingRequest]:
        """Those of its tree, its own first."""
        ours = [request for request in self.pending if request.root_id in self.tree]
        return sorted(ours, key=lambda request: request.session_id != self.session_id)

    @property
    def others_waiting(self) -> int:
        return len({request.root_id for request in self.pending} - self.tree.keys())

    def below(self) -> list[SessionInfo]:
        ids, found = {self.session_id}, []
        for info in self.tree.values():
            if info.parent_id and info.parent_id in ids:
                ids.add(info.id)
                found.append(info)
        return found

    def take_in(self, notices: Sequence[Notice]) -> bool:
        """True if the rest should be read again. A playbook's tree is too large to read at each change."""
        is_stale = False
        for notice in notices:
            match notice.change:
                case SessionChanged(info=info) if info.root_id in self.tree:
                    self.tree[info.id], is_stale = info, True
                case SessionDeleted(id=gone) if gone in self.tree:
                    self.is_deleted = True
                case UserMessage() if notice.session_id == self.session_id:
                    is_stale = True
                case Asked():
                    is_stale = True
        return is_stale

    async def read(self, outlast: Outlast) -> None:
        self.pending = await outlast.pending()
        if session := self.session:
            self.is_stalled = self.needs_the_stack and not outlast.status().up
            self.glance = await outlast.live.glance(session.id)
            self.recap = await (await outlast.job(session.id)).recap() if session.has_ended and session.steps else None
