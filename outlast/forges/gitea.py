"""Gitea and Forgejo."""

import re
from contextlib import suppress
from datetime import datetime
from typing import Literal

from outlast.contracts.forge import Repository
from outlast.contracts.record import Record
from outlast.forges import words
from outlast.forges.api import Api, segment
from outlast.forges.common import VERDICTS, Account, CommentReply, Label, Permission, RestForge, Written
from outlast.forges.protocol import Access, Check, Comment, ForgeDown, ForgeRefused, Issue, NoAccess, Pull

_RIGHTS = "It needs the scopes write:repository and write:issue, and a user who may write to the repository."
_WRITERS = ("write", "admin", "owner")
_STATES: dict[str, Literal["pending", "passed"]] = {
    "pending": "pending",
    "success": "passed",
    "skipped": "passed",
    "warning": "passed",
}
_JOB_PAGE = re.compile(r"(/actions/runs/\d+)/jobs/\d+$")


class _Rights(Record):
    admin: bool = False
    push: bool = False


class _Settings(Record):
    full_name: str
    default_branch: str
    permissions: _Rights = _Rights()
    archived: bool = False
    mirror: bool = False
    has_pull_requests: bool = True
    default_merge_style: str = ""
    allow_merge_commits: bool = False
    allow_squash_merge: bool = False
    allow_rebase: bool = False
    allow_rebase_explicit: bool = False
    allow_fast_forward_only_merge: bool = False

    @property
    def merge_style(self) -> str | None:
        allowed = {
            "merge": self.allow_merge_commits,
            "squash": self.allow_squash_merge,
            "rebase": self.allow_rebase,
            "rebase-merge": self.allow_rebase_explicit,
            "fast-forward-only": self.allow_fast_forward_only_merge,
        }
        return next(filter(allowed.get, [self.default_merge_style, *allowed]), None)


class _Team(Record):
    name: str
    permission: str = ""
    units_map: dict[str, str] | None = None

    @property
    def may_write(self) -> bool:
        return self.permission in ("admin", "owner") or (self.units_map or {}).get("repo.code") in _WRITERS


class _End(Record):
    label: str
    """The branch. `ref` changes when that is deleted."""
    sha: str
    repo_id: int


class _Pull(Record):
    number: int
    html_url: str
    state: Literal["open", "closed"]
    merged: bool
    mergeable: bool
    draft: bool = False
    merge_base: str = ""
    body: str | None = None
    head: _End
    base: _End

    @property
    def landed_note(self) -> str:
        return f"outlast closed this because the base branch has the work of {self.head.sha}. No merge was recorded."

    @property
    def is_merged(self) -> bool:
        return self.merged or (self.state == "closed" and self.landed_note in (self.body or ""))

    @property
    def has_conflict(self) -> bool | None:
        if self.mergeable:
            return False
        # A draft is never mergeable, and a branch that has all of its base can only be waiting to be looked at.
        return None if self.draft or self.state != "open" or self.merge_base == self.base.sha else True


class _Status(Record):
    id: int
    context: str
    status: str
    description: str = ""
    target_url: str = ""


class _Review(Written):
    id: int
    state: str
    commit_id: str = ""
    dismissed: bool = False
    comments_count: int = 0
    submitted_at: datetime


class _LineComment(CommentReply):
    path: str
    position: int = 0
    original_position: int = 0
    """If it is on a line that was removed."""
    diff_hunk: str = ""


class _OfActions(Record):
    """A run, or a job."""

    id: int
    html_url: str


class Gitea(RestForge):
    def __init__(self, repository: Repository, token: str) -> None:
        headers = {"authorization": f"token {token}", "accept": "application/json"}
        super().__init__(repository, Api(repository.api, token, headers, ("limit", 50), _RIGHTS))

    async def access(self) -> Access:
        settings = (await self._home()).parsed(_Settings)
        if settings.archived or settings.mirror:
            raise NoAccess(f"{self._name} is {'archived' if settings.archived else 'a mirror'}, and takes no pushes.")
        if not settings.has_pull_requests:
            raise NoAccess(f"{self._name} has no pull requests that the token can see. Turn them on in its settings.")
        if not settings.permissions.push:
            raise NoAccess(f"The token may not push to {self._name}. {_RIGHTS}")
        # A token cannot list its own scopes. They are checked before a request's body is, so an empty one tells.
        for path in ("pulls", "issues/0/comments"):
            await self._api.ask("POST", f"{self._path}/{path}", {}, accept=(404, 422))
        if not settings.permissions.admin:
            await self._require_assignees_to_be_writers()
        clone_url = self._clone_url(settings.full_name)
        return Access(login=await self._login(), default_branch=settings.default_branch, clone_url=clone_url)

    async def may_write(self, login: str) -> bool:
        if not login:
            return False
        reply = await self._api.ask("GET", f"{self._path}/collaborators/{segment(login)}/permission", accept=(403, 404))
        if reply.status != 403:
            return reply.status == 200 and reply.parsed(Permission).permission in _WRITERS
        # Only an administrator may ask that about others. Anyone may ask who can be assigned an issue.
        assignees = await self._api.all(Account, f"{self._path}/assignees")
        if login.lower() not in (person.login.lower() for person in assignees):
            return False
        await self._require_assignees_to_be_writers()
        return True

    async def labelled(self, label: str) -> list[Issue]:
        # It ignores a label that it does not know, and lists every issue.
        issues = await self._open_issues(label, type="issues")
        found = [item.as_issue() for item in issues if Label(name=label) in (item.labels or [])]
        if not found and await self._lacks(Label(name=label)):
            raise self._no_label(label)
        return found

    async def pull(self, number: int) -> Pull:
        return _as_pull(await self._api.get(_Pull, f"{self._path}/pulls/{number}"))

    async def checks(self, commit: str) -> list[Check]:
        # Its usual order is by the second, which lets a status slip between two pages.
        statuses = await self._api.all(_Status, f"{self._path}/commits/{segment(commit)}/statuses", sort="highestindex")
        latest = {status.context: status for status in sorted(statuses, key=lambda status: status.id)}
        return [
            Check(
                name=name,
                state=_STATES.get(status.status, "failed"),
                summary=status.description,
                url=self._absolute(status.target_url),
                log_id=commit if _JOB_PAGE.search(status.target_url) else "",
            )
            for name, status in sorted(latest.items())
        ]

    async def log(self, check: Check) -> str:
        if not check.log_id or not (page := _JOB_PAGE.search(check.url)):
            return check.summary
        # The page's own link works on a public repository.
        address = f"{self._repository.site}/{self._path.removeprefix('repos/')}{page[0]}/logs"
        with suppress(ForgeRefused):  # Only an owner may list runs, and not on Forgejo or on Gitea before 1.25.
            if job := await self._job_at(page, check.log_id):
                address = f"{self._repository.api}/{self._path}/actions/jobs/{job.id}/logs"
        return await self._job_log(address) or check.summary

    async def reviews(self, number: int) -> list[Comment]:
        found = []
        for review in await self._api.all(_Review, f"{self._path}/pulls/{number}/reviews"):
            if review.state not in ("COMMENT", *VERDICTS):
                continue
            whole = Comment(
                id=f"review-{review.id}",
                author=review.author,
                body=review.body or "",
                created=review.submitted_at.timestamp(),
                kind="comment" if review.dismissed else VERDICTS.get(review.state, "comment"),
                commit=review.commit_id,
            )
            if whole.body or whole.kind != "comment":
                found.append(whole)
            if review.comments_count:
                lines = await self._api.all(_LineComment, f"{self._path}/pulls/{number}/reviews/{review.id}/comments")
                found += [_on_line(line, whole) for line in sorted(lines, key=lambda line: line.id)]
        return sorted(found, key=lambda comment: comment.created)

    async def merge(self, number: int, commit: str) -> None:
        if not (style := (await self._home()).parsed(_Settings).merge_style):
            raise ForgeRefused(f"{self._name} allows no way of merging. Choose one in its settings.")
        wish = {"Do": style, "head_commit_id": commit}
        reply = await self._api.ask("POST", f"{self._path}/pulls/{number}/merge", wish, accept=(404, 405, 409, 422))
        if reply.status < 300 or ((pull := await self.pull(number)).state, pull.head) == ("merged", commit):
            return
        if "try again later" in reply.words.lower():
            raise ForgeDown(f"Pull request {number} has a conflict, or is still being checked for one.", 5)
        raise self._api.refusal(reply, f"merge pull request {number} at {commit[:12]}")

    async def record_merge(self, number: int, commit: str) -> None:
        """Gitea drops a merge when its caller dies. If the base had moved by then, a second one may fail for ever."""
        pull = await self._api.get(_Pull, f"{self._path}/pulls/{number}")
        if (pull.state, pull.head.sha) == ("open", commit):
            closing = {"state": "closed", "body": f"{pull.body or ''}\n\n{pull.landed_note}"}
            await self._api.ask("PATCH", f"{self._path}/pulls/{number}", closing)
            # Last, or after a crash the job would take the closed issue for a person's wish to stop.
            if issue := words.closed_by(pull.body or ""):
                with suppress(ForgeRefused):  # As for one with open dependencies, which a merge leaves open too.
                    await self._api.ask("PATCH", f"{self._path}/issues/{issue}", {"state": "closed"})

    async def _latest_pull(self, branch: str, state: Literal["open", "all"]) -> Pull | None:
        async for pull in self._api.each(_Pull, f"{self._path}/pulls", state=state):  # Newest first, with no filter.
            if pull.head.label == branch and pull.head.repo_id == pull.base.repo_id:
                return _as_pull(pull)
        return None

    async def _teams(self) -> list[_Team] | None:
        """None if the repository is a person's."""
        reply = await self._api.ask("GET", f"{self._path}/teams", accept=(405,))
        return None if reply.status == 405 else [reply.checked(_Team, team) for team in reply.json() or []]

    async def _require_assignees_to_be_writers(self) -> None:
        """The members of a team that may only read can be assigned too."""
        if readers := [team.name for team in await self._teams() or [] if not team.may_write]:
            raise NoAccess(
                f"The token cannot tell who may write to {self._name} from who is in the team {readers[0]}, which may "
                "not. Make its user an administrator of the repository."
            )

    async def _lacks(self, label: Label) -> bool:
        if label in await self._api.all(Label, f"{self._path}/labels"):
            return False
        if await self._teams() is None:
            return True
        try:
            return label not in await self._api.all(Label, f"orgs/{segment(self._repository.owner)}/labels")
        except NoAccess:  # The organisation may have it, and the token has no scope to look.
            return False

    async def _job_at(self, page: re.Match[str], commit: str) -> _OfActions | None:
        """A status names its job by the page, whose numbers are not the API's."""
        for run in await self._api.all(_OfActions, f"{self._path}/actions/runs", "workflow_runs", head_sha=commit):
            if run.html_url.endswith(page[1]):
                jobs = await self._api.all(_OfActions, f"{self._path}/actions/runs/{run.id}/jobs", "jobs")
                return next((job for job in jobs if job.html_url.endswith(page[0])), None)
        return None

    def _absolute(self, url: str) -> str:
        """The link to a job of Actions has no host."""
        return "/".join(self._repository.site.split("/")[:3]) + url if url.startswith("/") else url


def _as_pull(pull: _Pull) -> Pull:
    return Pull(
        number=pull.number,
        url=pull.html_url,
        state="merged" if pull.is_merged else pull.state,
        head=pull.head.sha,
        base=pull.base.label,
        base_tip=pull.base.sha,
        has_conflict=pull.has_conflict,
    )


def _on_line(line: _LineComment, review: Comment) -> Comment:
    """It has no thread. The API can answer on a line only by a review, which would submit its user's draft too."""
    return Comment(
        id=f"line-{line.id}",
        author=line.author,
        body=line.body or "",
        created=max(line.created_at.timestamp(), review.created),
        kind="line",
        commit=review.commit,
        path=line.path,
        line=line.position or line.original_position or None,
        hunk=line.diff_hunk,
    )
