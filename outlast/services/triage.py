"""Jobs, sorted by what they need from a person."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import Literal, get_args

from pydantic import Field

from outlast.base.text import one_line
from outlast.contracts.forge import PullRequest
from outlast.contracts.playbook import Script
from outlast.contracts.transcript import Shape
from outlast.services import finding, recapping
from outlast.services.views import CheckResult, SessionInfo
from outlast.store import Transaction
from outlast.store.session import Session
from outlast.store.triage import Listed

Section = Literal["asking", "stopped", "review", "running", "ended"]
SECTIONS: tuple[Section, ...] = get_args(Section)
NEED_A_PERSON = SECTIONS[:3]
_QUEUED = 100
Work = Literal["in_place", "unmerged", "merged", "discarded"]


class JobRow(Shape):
    info: SessionInfo
    project: str
    work: Work
    check: CheckResult | None
    pull: PullRequest | None
    playbook: str | None = Field(description="Its name")
    gist: str = Field(description="What it last said, or is doing")
    archived: bool
    stamp: str = Field(description="An action that brings another than the present one is refused")


class Group(Shape):
    name: Section | Literal["pulls"]
    total: int
    rows: list[JobRow]


class ProjectCount(Shape):
    path: str
    needing: int


class Inbox(Shape):
    groups: list[Group]
    projects: list[ProjectCount] = Field(description="The latest used first. No filter applies to them.")
    queue: list[tuple[str, Section]] = Field(
        description="The first jobs that need a person, to go from one to the next"
    )


class JobTable(Shape):
    total: int
    counts: dict[str, int] = Field(description="By section, before the filter")
    rows: list[JobRow]


def inbox(tx: Transaction, only: str | None, project: str, search: str, offset: int, limit: int) -> Inbox:
    """Every group is counted. With `only`, the others have no rows."""
    roots, matches = sorted(tx.triage.roots(), key=_newest_first), finding.searcher(tx, search)
    members: dict[Section | Literal["pulls"], list[Listed]] = {name: [] for name in SECTIONS}
    for job in _matching(roots, project, matches):
        members[_section(job)].append(job)
    members["pulls"] = _matching(sorted(tx.triage.with_pulls(), key=_newest_first), project, matches)
    wanted = SECTIONS if only is None else (only,)
    needing = Counter(job.project for job in roots if _section(job) in NEED_A_PERSON)
    used = dict.fromkeys(job.project for job in sorted(roots, key=lambda job: -job.created) if job.project)
    return Inbox(
        groups=[
            Group(name=name, total=len(jobs), rows=_rows(tx, jobs[offset : offset + limit]) if name in wanted else [])
            for name, jobs in members.items()
        ],
        projects=[ProjectCount(path=path, needing=needing[path]) for path in used],
        queue=[(job.id, name) for name in NEED_A_PERSON for job in members[name][:_QUEUED]],
    )


def table(tx: Transaction, parent_id: str, only: str | None, search: str, offset: int, limit: int) -> JobTable:
    """A playbook's jobs, or an agent's subagents. Their work is reviewed with their parent's."""
    matches = finding.searcher(tx, search, tx.sessions.get(parent_id).root_id)
    children = [job._replace(has_changes=False) for job in tx.triage.children(parent_id) if matches(job.id)]
    children.sort(key=lambda job: (SECTIONS.index(_section(job)), job.created, job.id))
    found = [job for job in children if only in (None, _section(job))]
    return JobTable(
        total=len(found), counts=dict(Counter(map(_section, children))), rows=_rows(tx, found[offset : offset + limit])
    )


def row_of(tx: Transaction, session: Session) -> JobRow:
    script_id = session.terms.script_id
    return JobRow(
        info=SessionInfo.of(session),
        project=session.origin.url if session.origin else str(session.workspace.project),
        work=_work(session),
        check=recapping.check_of(session),
        pull=session.pull,
        playbook=tx.blobs.load(script_id, Script).name if script_id else None,
        gist=_gist(tx, session),
        archived=session.standing.is_archived,
        stamp=stamp_of(session),
    )


def stamp_of(session: Session) -> str:
    """What a person judged it by. The steps of a job that runs on do not change that."""
    notes, state = session.notes, session.standing.state
    job = notes.trace.span_id if notes.trace else ""
    if state in ("running", "waiting"):
        return job
    return f"{job}.{state}.{notes.step}.{len(notes.undone)}.{len(session.merged)}"


def _section(job: Listed) -> Section:
    if job.state == "waiting":
        return "asking"
    if job.state == "running":
        return "running"
    if job.is_archived or job.state == "aborted":
        return "ended"
    return "stopped" if job.state != "done" else "review" if job.has_changes else "ended"


def _newest_first(job: Listed) -> tuple[int, str]:
    """Jobs that run would change places at every step."""
    return -(job.created if job.state == "running" else job.updated), job.id


def _matching(jobs: Iterable[Listed], project: str, matches: Callable[[str], bool]) -> list[Listed]:
    return [job for job in jobs if project in ("", job.project) and matches(job.id)]


def _rows(tx: Transaction, jobs: list[Listed]) -> list[JobRow]:
    return [row_of(tx, session) for session in tx.sessions.shown([job.id for job in jobs])]


def _work(session: Session) -> Work:
    if session.worktree:
        return "discarded" if session.worktree.is_discarded else "unmerged"
    return "merged" if session.merged and session.merged[-1].step == session.notes.step else "in_place"


def _gist(tx: Transaction, session: Session) -> str:
    if session.standing.state not in ("running", "done") or session.terms.script_id:
        return ""
    for message in tx.transcripts.last(session.id, 1):
        if message.calls:
            call = message.calls[-1]
            return one_line(f"{call.tool} {getattr(call.state, 'title', None) or ''}", 200)
        if message.info.role == "assistant":
            lines = (line for line in message.answer.splitlines() if line.strip() and line[0] not in "#|`")
            return one_line(next(lines, "").replace("**", "").replace("`", ""), 200)
    return ""
