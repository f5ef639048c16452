"""`open_pull` and `comment`."""

from pydantic import Field

from outlast.activities.playbooks.tools.forge.base import Desk, ForgeArguments, ForgeTool
from outlast.activities.tools.base import ToolResult
from outlast.base import faults
from outlast.base.text import one_line
from outlast.contracts.forge import PullRequest
from outlast.contracts.workspace import Workspace
from outlast.forges import words

_TITLE_CHARACTERS = 200


class PullArguments(ForgeArguments):
    title: str = Field(pattern=r"\S")
    body: str = ""
    closes: int | None = None


class CommentArguments(ForgeArguments):
    text: str = Field(pattern=r"\S")
    answers: str = ""


class OpenPull(ForgeTool[PullArguments]):
    name = "open_pull"
    arguments = PullArguments

    def title(self, arguments: PullArguments, workspace: Workspace) -> str:
        return arguments.title

    async def ask(self, arguments: PullArguments, desk: Desk) -> ToolResult:
        branch, mask = desk.worktree.branch, desk.context.mask
        body = words.description(mask(arguments.body), arguments.closes)
        title = one_line(words.inert(mask(arguments.title)), _TITLE_CHARACTERS)
        # One that was closed while we were down counts too.
        pull = await desk.forge.find_pull(branch) or await desk.forge.open_pull(branch, desk.base, title, body)
        faults.reach("pull.opened")
        await desk.note(pull=PullRequest(number=pull.number, url=pull.url))
        return ToolResult(pull.url)


class PostComment(ForgeTool[CommentArguments]):
    name = "comment"
    arguments = CommentArguments

    def title(self, arguments: CommentArguments, workspace: Workspace) -> str:
        return one_line(arguments.text, 80)

    async def ask(self, arguments: CommentArguments, desk: Desk) -> ToolResult:
        context = desk.context
        name, text = f"{context.scope.session.id} {arguments.name}", context.mask(arguments.text)
        await words.say_once(desk.forge, desk.pull.number, name, text, arguments.answers)
        faults.reach("pull.commented")
        return ToolResult("Posted.")
