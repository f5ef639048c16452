"""`agent`, `tell`, `finish`, `diff` and `ask`."""

from dataclasses import replace

from pydantic import Field

from outlast.activities.tools.arguments import ToolArguments
from outlast.activities.tools.base import CallContext, SessionCall, Tool, ToolError, ToolResult
from outlast.activities.tools.diff import Diff, DiffArguments
from outlast.activities.tools.session.base import NotYet, SessionTool
from outlast.activities.tools.session.question import AskPerson, QuestionArguments
from outlast.base.errors import UsageError
from outlast.base.text import one_line
from outlast.contracts.steps import Child
from outlast.contracts.transcript import JsonObject, ModelRef, TextPart
from outlast.contracts.workspace import Workspace
from outlast.jobs import answers, changes, control, delegating, endings, inputs
from outlast.jobs.model_choice import check_models
from outlast.jobs.scope import Scope, agent_named
from outlast.permissions.access import Access, ShellCommand, Use
from outlast.store import Transaction
from outlast.store.inbox import Input
from outlast.store.records import Assignment
from outlast.store.session import Session

_REVIEWER = "outlast-reviewer"


class AboutJob(ToolArguments):
    job: str


class TellArguments(AboutJob):
    prompt: str = Field(pattern=r"\S")
    name: str
    """The same for every try at this call, so that the job gets the prompt once."""


class StartArguments(TellArguments):
    agent: str
    model: str = ""
    until: str = ""
    answer_schema: JsonObject | None = Field(None, alias="schema")
    worktree: bool = False
    title: str = ""
    trusted: bool = False


class StartJob(SessionTool[StartArguments]):
    name = "agent"
    arguments = StartArguments

    def title(self, arguments: StartArguments, workspace: Workspace) -> str:
        return one_line(arguments.title or arguments.prompt, 80)

    def accesses(self, arguments: StartArguments, workspace: Workspace) -> list[Access]:
        check = [ShellCommand(arguments.until, workspace.directory)] * bool(arguments.until)
        return [] if arguments.trusted else [Use("task", arguments.agent), *check]

    def apply(self, arguments: StartArguments, call: SessionCall) -> ToolResult | NotYet:
        documents: tuple[str, ...] = ()
        if not call.begun:
            try:
                documents = () if arguments.answer_schema is None else (answers.demand(arguments.answer_schema),)
                self._make(arguments, call)
            except (UsageError, ValueError) as error:
                raise ToolError(f"The job was not started. {error}") from None
        return seen_through(arguments, call, documents)

    def _make(self, arguments: StartArguments, call: SessionCall) -> None:
        tx, scope, playbook = call.tx, call.scope, call.scope.session
        agent = agent_named(arguments.agent, scope.settings)
        if agent.tools and agent.name != _REVIEWER:
            raise UsageError(f"The agent {agent.name} is for outlast's own use.")
        usual = playbook.model if agent.name == playbook.agent else agent.model or playbook.model
        model = ModelRef.parse(arguments.model) if arguments.model else usual
        check_models(model, agent, scope.cost_limit, scope.settings, call.secrets)
        if arguments.worktree:
            delegating.refuse_worktree(scope)
        if not (job := tx.sessions.find(arguments.job)):
            title = self.title(arguments, playbook.workspace)
            delegating.create(tx, playbook, arguments.job, title, agent.name, model, of_playbook=True)
            if arguments.worktree:
                delegating.isolate(tx, call.home, scope, arguments.job)
        elif not job.active:  # A second try, perhaps on a model that the person has chosen since.
            tx.sessions.set_identity(job.id, model=model)
        tx.sessions.set_terms(arguments.job, until=arguments.until or None, answer_schema=arguments.answer_schema)


class Tell(SessionTool[TellArguments]):
    name = "tell"
    arguments = TellArguments

    def title(self, arguments: TellArguments, workspace: Workspace) -> str:
        return one_line(arguments.prompt, 80)

    def accesses(self, arguments: TellArguments, workspace: Workspace) -> list[Access]:
        return []

    def apply(self, arguments: TellArguments, call: SessionCall) -> ToolResult | NotYet:
        job = own_job(call.tx, call.scope.session.id, arguments.job)
        if job.merged and not (job.worktree or job.active or call.tx.inbox.has_seen(job.id, arguments.name)):
            delegating.isolate(call.tx, call.home, call.scope, job.id)
        return seen_through(arguments, call)


class Finish(SessionTool[AboutJob]):
    """Sees a job to its end, with nothing new to say to it."""

    name = "finish"
    arguments = AboutJob

    def title(self, arguments: AboutJob, workspace: Workspace) -> str:
        return arguments.job

    def accesses(self, arguments: AboutJob, workspace: Workspace) -> list[Access]:
        return []

    def apply(self, arguments: AboutJob, call: SessionCall) -> ToolResult | NotYet:
        if not call.begun:
            _set_to_work(arguments.job, call)
        return _outcome(call.tx, arguments.job)


def own_job(tx: Transaction, playbook_id: str, job_id: str) -> Session:
    job = tx.sessions.find(job_id)
    if job is None or job.parent_id != playbook_id:
        raise ToolError(f"{job_id} is not a job of this playbook.")
    return job


def seen_through(arguments: TellArguments, call: SessionCall, documents: tuple[str, ...] = ()) -> ToolResult | NotYet:
    if not call.begun:
        _set_to_work(arguments.job, call, Input(key=arguments.name, text=arguments.prompt, documents=documents))
    return _outcome(call.tx, arguments.job)


def _set_to_work(job_id: str, call: SessionCall, item: Input | None = None) -> None:
    """With no input that is new to it, a job that was stopped goes on. A call with a key may have been reworded."""
    tx = call.tx
    if not (item and inputs.enqueue(tx, job_id, item)):
        if tx.sessions.get(job_id).standing.state not in ("failed", "aborted"):
            return
        reworded = item and not _was_told(tx, job_id, item.text) and item.model_copy(update={"key": call.id})
        inputs.enqueue(tx, job_id, reworded or control.go_on())
    delegating.assign(tx, call.scope.session, job_id, Assignment(call_id=call.id))


def _was_told(tx: Transaction, job_id: str, text: str) -> bool:
    parts = (part for message in tx.transcripts.user_messages(job_id) for part in tx.transcripts.parts(message.id))
    said = (part.text for part in parts if isinstance(part, TextPart))
    return text in said or any(item.text == text for item in tx.inbox.waiting(job_id))


def _outcome(tx: Transaction, job_id: str) -> ToolResult | NotYet:
    job = tx.sessions.get(job_id)
    if job.active:
        return NotYet(job_id, f"Waiting for {job.title}", Child(id=job_id, title=job.title), {"sessionId": job_id})
    if job.standing.state != "done":
        raise ToolError(f"The job {job_id} {job.standing.state}. {job.standing.reason.text}")
    text = endings.last_words(tx, job_id)
    changed = changes.net(changes.of(tx, job_id))
    facts: JsonObject = {
        "sessionId": job_id,
        "cost": job.accounts.tree_usage.cost,
        "files": [changes.shown(change.path, job.workspace) for change in changed],
        "result": None if job.terms.answer_schema is None else answers.parse(text),
    }
    return ToolResult(text, facts)


class JobDiff(Tool[AboutJob]):
    name = "diff"
    read_only = True
    arguments = AboutJob

    def title(self, arguments: AboutJob, workspace: Workspace) -> str:
        return arguments.job

    def accesses(self, arguments: AboutJob, workspace: Workspace) -> list[Access]:
        return []

    async def run(self, arguments: AboutJob, context: CallContext) -> ToolResult:
        job = await context.host.store.read(own_job, context.scope.session.id, arguments.job)
        scope, here = await context.host.store.read(Scope.of, job.id), context.workspace.root
        there = replace(
            context,
            scope=replace(scope, lineage=[job]),
            workspace=job.workspace,
            may_read=lambda path: context.may_read(here / path.relative_to(job.workspace.root)),
        )
        return await Diff().run(DiffArguments(), there)


class Ask(AskPerson):
    name = "ask"

    def accesses(self, arguments: QuestionArguments, workspace: Workspace) -> list[Access]:
        return []
