"""The `diff` tool."""

import asyncio

from pydantic import Field

from outlast.activities.tools.arguments import ToolArguments
from outlast.activities.tools.base import CallContext, Tool, ToolError, ToolResult, cut_to
from outlast.base.errors import UsageError
from outlast.base.text import size_of
from outlast.contracts.workspace import Workspace
from outlast.jobs import changes, gaps
from outlast.permissions.access import Access
from outlast.workspaces.snapshots import Archive
from outlast.workspaces.snapshots.diffs import diffs


class DiffArguments(ToolArguments):
    path: str = Field("", description="A file or a folder")


class Diff(Tool[DiffArguments]):
    name = "diff"
    description = "Show this session's changes so far, as a patch."
    read_only = True
    arguments = DiffArguments

    def title(self, arguments: DiffArguments, workspace: Workspace) -> str:
        return arguments.path

    def accesses(self, arguments: DiffArguments, workspace: Workspace) -> list[Access]:
        return []

    async def run(self, arguments: DiffArguments, context: CallContext) -> ToolResult:
        workspace = context.workspace
        top = [session for session in context.scope.lineage if session.workspace.root == workspace.root][-1]
        footprints, missing = await context.host.store.read(
            lambda tx: (changes.standing(tx, top.id), gaps.in_diff(tx, top.id))
        )
        under = workspace.resolve(arguments.path or "/")
        wanted = [change for change in changes.net(footprints) if change.path.is_relative_to(under)]
        shown = [item for item in wanted if item.path.is_relative_to(workspace.root) and context.may_read(item.path)]
        try:
            found = await asyncio.to_thread(diffs, Archive(context.host.home, workspace.root), shown)
        except UsageError as error:
            raise ToolError(f"What has been changed is not known. {error}") from None
        lines = [f"{item.status} {item.file} (+{item.additions} -{item.deletions})" for item in found]
        hidden = {item.path for item in wanted} - {item.path for item in shown}
        lines += [f"{changes.shown(path, workspace)}: not shown" for path in sorted(hidden)]
        lines += map(context.mask, missing.all)
        patch = context.mask("".join(item.patch for item in found))
        text = "\n".join([*lines, "", patch]).strip() or gaps.NOTHING
        gap = f"[Cut here, from {size_of(text)}. Give a path to see one file.]"
        return ToolResult(cut_to(context.limits, text, gap))
