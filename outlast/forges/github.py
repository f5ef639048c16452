"""GitHub, and GitHub Enterprise."""

import re
from collections.abc import Hashable
from contextlib import suppress
from datetime import datetime
from typing import Literal

from outlast.base.text import one_line
from outlast.contracts.forge import Repository
from outlast.contracts.record import Record
from outlast.forges.api import LOG_BYTES, Api, segment
from outlast.forges.common import VERDICTS, CommentReply, Label, Permission, RestForge, Written
from outlast.forges.protocol import Access, Check, Comment, ForgeDown, ForgeRefused, Issue, NoAccess, Pull

_RIGHTS = (
    "A classic token needs the scope repo. Any other needs to write Contents, Issues and Pull requests, and to read "
    "Actions and Commit statuses."
)
_ACTIONS = "github-actions"
_MILDEST_FIRST = ("passed", "pending", "failed")
_STATES: dict[str, Literal["pending", "passed"]] = {
    "pending": "pending",
    "success": "passed",
    "skipped": "passed",
    "neutral": "passed",
}
# A refusal to merge has the same status whatever its cause.
_WRONG_METHOD = re.compile(r"(commits|merges) are not allowed|merge method|contain merge commits|be rebased", re.I)
_WILL_PASS = re.compile(r"base branch was modified|merge already in progress", re.I)


class _Rights(Record):
    push: bool = False


class _Settings(Record):
    full_name: str
    default_branch: str
    private: bool
    permissions: _Rights = _Rights()
    """The user's, whatever the token's are. An app has none."""
    archived: bool = False
    has_pull_requests: bool = True
    # Not every token is shown these.
    allow_merge_commit: bool = True
    allow_squash_merge: bool = True
    allow_rebase_merge: bool = True

    @property
    def merge_methods(self) -> list[str]:
        allowed = {
            "merge": self.allow_merge_commit,
            "squash": self.allow_squash_merge,
            "rebase": self.allow_rebase_merge,
        }
        return list(filter(allowed.get, allowed))


class _Identified(Record):
    id: int


class _Commit(Record):
    sha: str


class _Ref(Record):
    object: _Commit


class _End(_Commit):
    ref: str
    repo: _Identified | None = None
    """None if the fork was deleted."""


class _Pull(Record):
    number: int
    html_url: str
    state: Literal["open", "closed"]
    merged_at: datetime | None = None
    mergeable: bool | None = None
    head: _End
    base: _End


class _Status(Record):
    context: str
    state: str
    description: str | None = None
    target_url: str | None = None


class _App(Record):
    slug: str = ""


class _Output(Record):
    title: str | None = None
    summary: str | None = None
    text: str | None = None
    annotations_count: int = 0


class _CheckRun(_Identified):
    """Or a job of Actions, which has the id of its check run."""

    name: str
    status: str
    conclusion: str | None = None
    html_url: str | None = None
    check_suite: _Identified | None = None
    app: _App | None = None
    output: _Output = _Output()

    @property
    def maker(self) -> str:
        return self.app.slug if self.app else ""

    def as_check(self) -> Check:
        return Check(
            name=self.name,
            state=_STATES.get(self.conclusion or "", "failed") if self.status == "completed" else "pending",
            summary=one_line(self.output.title or self.output.summary or self.conclusion or self.status, 400),
            url=self.html_url or "",
            log_id=f"{'job' if self.maker == _ACTIONS else 'check'}-{self.id}",
        )


class _WorkflowRun(_Identified):
    workflow_id: int
    event: str
    check_suite_id: int = 0


class _Annotation(Record):
    path: str
    start_line: int
    message: str | None = None


class _Review(Written):
    id: int
    state: str
    commit_id: str | None = None
    submitted_at: datetime | None = None


class _LineComment(CommentReply):
    pull_request_review_id: int | None = None
    in_reply_to_id: int | None = None
    path: str
    diff_hunk: str = ""
    subject_type: str = "line"
    # The others move with each push, and the hunk does not.
    original_commit_id: str
    original_line: int | None = None

    def as_comment(self, submitted: datetime) -> Comment:
        return Comment(
            id=f"line-{self.id}",
            author=self.author,
            body=self.body or "",
            created=max(self.created_at, submitted).timestamp(),
            kind="line",
            commit=self.original_commit_id,
            path=self.path,
            line=self.original_line if self.subject_type == "line" else None,
            hunk=self.diff_hunk,
            thread=str(self.in_reply_to_id or self.id),  # It takes no reply to a reply.
        )


class GitHub(RestForge):
    def __init__(self, repository: Repository, token: str) -> None:
        headers = {
            "authorization": f"Bearer {token}",
            "accept": "application/vnd.github+json",
            "x-github-api-version": "2022-11-28",
        }
        # GitHub asks for a second between writes. A server of one's own has no such limits unless they are turned on.
        gap = 0 if repository.api.startswith(f"{repository.site}/") else 1
        super().__init__(repository, Api(repository.api, token, headers, ("per_page", 100), _RIGHTS, gap))

    async def access(self) -> Access:
        reply = await self._home()
        settings, login = reply.parsed(_Settings), await self._login()
        if settings.archived:
            raise NoAccess(f"{self._name} is archived, and takes no pushes.")
        if not settings.has_pull_requests:
            raise NoAccess(f"{self._name} takes no pull requests. Turn them on in its settings.")
        if login and not settings.permissions.push:
            raise NoAccess(f"The token may not push to {self._name}: {login} has no write access to it.")
        if (scopes := reply.headers.get("x-oauth-scopes")) is None:
            await self._try_rights(settings.default_branch)
        elif not {"repo", "repo" if settings.private else "public_repo"} & set(scopes.replace(",", " ").split()):
            raise NoAccess(f"The token may not push to {self._name}: it lacks the scope repo.")
        clone_url = self._clone_url(settings.full_name)
        return Access(login=login, default_branch=settings.default_branch, clone_url=clone_url)

    async def may_write(self, login: str) -> bool:
        if not login:
            return False
        reply = await self._api.ask("GET", f"{self._path}/collaborators/{segment(login)}/permission", accept=(404,))
        return reply.status == 200 and reply.parsed(Permission).permission in ("write", "admin")

    async def labelled(self, label: str) -> list[Issue]:
        found = [
            item.as_issue()
            for item in await self._open_issues(label)
            if label.lower() in (each.name.lower() for each in item.labels or [])  # As GitHub compares them.
        ]
        if not found:
            labels = await self._api.all(Label, f"{self._path}/labels")
            if label.lower() not in (each.name.lower() for each in labels):
                raise self._no_label(label)
        return found

    async def pull(self, number: int) -> Pull:
        pull = await self._api.get(_Pull, f"{self._path}/pulls/{number}")
        is_open = pull.state == "open"
        return Pull(
            number=pull.number,
            url=pull.html_url,
            state="merged" if pull.merged_at else pull.state,
            head=pull.head.sha,
            base=pull.base.ref,
            base_tip=await self._tip(pull.base) if is_open else pull.base.sha,
            has_conflict=not pull.mergeable if is_open and pull.mergeable is not None else None,
        )

    async def checks(self, commit: str) -> list[Check]:
        statuses = await self._api.all(_Status, f"{self._path}/commits/{segment(commit)}/status", "statuses")
        found = [run.as_check() for run in await self._latest_runs(commit)] + [
            Check(
                name=status.context,
                state=_STATES.get(status.state, "failed"),
                summary=status.description or "",
                url=status.target_url or "",
            )
            for status in statuses
        ]
        # Two workflows or apps may use one name, and the success of one must not hide the other.
        worst = {check.name: check for check in sorted(found, key=lambda check: _MILDEST_FIRST.index(check.state))}
        return [worst[name] for name in sorted(worst)]

    async def log(self, check: Check) -> str:
        kind, _, run = check.log_id.partition("-")
        if kind == "job" and (
            log := await self._job_log(f"{self._repository.api}/{self._path}/actions/jobs/{run}/logs")
        ):
            # What follows the last error is the runner's tidying up, which would crowd out the failure.
            errors = list(re.finditer(r"^##\[error\].*", log, re.M))
            return log[: errors[-1].end()] if errors else log
        with suppress(ForgeRefused):
            if run and (report := await self._report(run)):
                return report
        return check.summary

    async def reviews(self, number: int) -> list[Comment]:
        reviews = await self._api.all(_Review, f"{self._path}/pulls/{number}/reviews")
        lines = await self._api.all(_LineComment, f"{self._path}/pulls/{number}/comments")
        found = [line.as_comment(line.created_at) for line in lines if line.pull_request_review_id is None]
        for review in reviews:
            if review.state == "PENDING" or not review.submitted_at:  # A draft of the token's own user.
                continue
            whole = Comment(
                id=f"review-{review.id}",
                author=review.author,
                body=review.body or "",
                created=review.submitted_at.timestamp(),
                kind=VERDICTS.get(review.state, "comment"),
                commit=review.commit_id or "",
            )
            if whole.body or whole.kind != "comment":
                found.append(whole)
            found += [
                line.as_comment(review.submitted_at) for line in lines if line.pull_request_review_id == review.id
            ]
        return sorted(found, key=lambda comment: comment.created)

    async def comment(self, number: int, text: str, answers: Comment | None = None) -> None:
        if answers and answers.thread:
            path = f"{self._path}/pulls/{number}/comments/{segment(answers.thread)}/replies"
            # It refuses if the thread was deleted, or while the token's user has a draft of a review.
            if (await self._api.ask("POST", path, {"body": text}, accept=(404, 422))).status < 300:
                return
        await super().comment(number, text)

    async def merge(self, number: int, commit: str) -> None:
        if not (methods := (await self._home()).parsed(_Settings).merge_methods):
            raise ForgeRefused(f"{self._name} allows no way of merging. Choose one in its settings.")
        for method in methods:  # The base's own rules may forbid some, and only an administrator can read them all.
            wish = {"sha": commit, "merge_method": method}
            reply = await self._api.ask("PUT", f"{self._path}/pulls/{number}/merge", wish, accept=(404, 405, 409, 422))
            if reply.status < 300:
                return
            if not _WRONG_METHOD.search(reply.words):
                break
        pull = await self.pull(number)
        if pull.state == "merged" and pull.head == commit:
            return
        if reply.status == 404:  # Yet it has just been read.
            raise NoAccess(f"The token may not merge into {self._name}. {_RIGHTS}")
        is_undecided = pull.state == "open" and pull.has_conflict is None and "not mergeable" in reply.words.lower()
        if _WILL_PASS.search(reply.words) or is_undecided:
            raise ForgeDown(f"Pull request {number} cannot be merged just now: {reply.words}", 5)
        raise self._api.refusal(reply, f"merge pull request {number} at {commit[:12]}")

    async def record_merge(self, number: int, commit: str) -> None:
        await self.merge(number, commit)

    async def _latest_pull(self, branch: str, state: Literal["open", "all"]) -> Pull | None:
        owner = (await self._home()).parsed(_Settings).full_name.partition("/")[0]  # The remote may have an old name.
        query = {"head": f"{owner}:{branch}", "state": state, "sort": "created", "direction": "desc"}
        for pull in await self._api.all(_Pull, f"{self._path}/pulls", **query):
            if pull.head.ref == branch and pull.head.repo == pull.base.repo:
                return await self.pull(pull.number)
        return None

    async def _try_rights(self, branch: str) -> None:
        """Only a classic token lists its own. They are checked before a wish is, and neither wish can be granted."""
        wishes = {"git/refs": {"ref": "none", "sha": "0" * 40}, "pulls": {"head": branch, "base": branch}}
        for path, wish in wishes.items():
            await self._api.ask("POST", f"{self._path}/{path}", wish, accept=(409, 422))
        for path in ("issues", "actions/runs"):  # Either may be turned off.
            await self._api.ask("GET", f"{self._path}/{path}?per_page=1", accept=(404, 410))
        await self.checks(branch)

    async def _tip(self, base: _End) -> str:
        """The commit that a pull request names stays behind when its base moves on."""
        path = "/".join(map(segment, base.ref.split("/")))
        reply = await self._api.ask("GET", f"{self._path}/git/ref/heads/{path}", accept=(404,))
        return reply.parsed(_Ref).object.sha if reply.status == 200 else base.sha

    async def _latest_runs(self, commit: str) -> list[_CheckRun]:
        """Of each name from each source. A workflow that is started anew leaves its earlier run in the list."""
        try:
            runs = await self._api.all(_CheckRun, f"{self._path}/commits/{segment(commit)}/check-runs", "check_runs")
        except NoAccess:  # A fine-grained token cannot be given that right on a private repository.
            runs = await self._jobs(commit)
        sources: dict[int, Hashable] = {}
        names = [run.name for run in runs if run.maker == _ACTIONS]
        if len(set(names)) < len(names):
            sources = {run.check_suite_id: (run.workflow_id, run.event) for run in await self._workflow_runs(commit)}
        latest = {
            (run.name, run.maker, run.check_suite and sources.get(run.check_suite.id)): run
            for run in sorted(runs, key=lambda run: run.id)
        }
        return list(latest.values())

    async def _workflow_runs(self, commit: str) -> list[_WorkflowRun]:
        return await self._api.all(_WorkflowRun, f"{self._path}/actions/runs", "workflow_runs", head_sha=commit)

    async def _jobs(self, commit: str) -> list[_CheckRun]:
        return [
            job.model_copy(update={"app": _App(slug=_ACTIONS), "check_suite": _Identified(id=run.check_suite_id)})
            for run in await self._workflow_runs(commit)
            for job in await self._api.all(_CheckRun, f"{self._path}/actions/runs/{run.id}/jobs", "jobs")
        ]

    async def _report(self, run: str) -> str:
        """What a check run says of itself."""
        output = (await self._api.get(_CheckRun, f"{self._path}/check-runs/{run}")).output
        parts = [output.title, output.summary, output.text]
        if output.annotations_count:
            notes = await self._api.all(_Annotation, f"{self._path}/check-runs/{run}/annotations")
            parts += [f"{note.path}:{note.start_line}: {note.message or ''}" for note in notes]
        return "\n".join(filter(None, parts))[:LOG_BYTES]
