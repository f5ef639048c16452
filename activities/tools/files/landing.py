"""What the tools that change files share: plan, stage, note, land. Exactly once, whatever dies when."""

import asyncio
import os
from abc import abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from outlast.activities.tools.base import (
    Arguments,
    CallContext,
    OutcomeUnknown,
    SessionCall,
    Tool,
    ToolError,
    ToolResult,
)
from outlast.activities.tools.files import aftercare, comparing, seen
from outlast.activities.tools.files.document import split_lines
from outlast.activities.tools.files.read import FILE_BYTES, no_such_file
from outlast.activities.tools.files.report import report
from outlast.activities.tools.files.staging import Stage, Staged, digest
from outlast.base import faults
from outlast.base.text import MASK, clean
from outlast.contracts.record import Record
from outlast.contracts.transcript import JsonObject
from outlast.contracts.workspace import Workspace
from outlast.permissions.access import FileChange

_DIFF_LINES = 20_000
_DIFF_CHARACTERS = 50_000
_UNSEEN = {
    "nothing": "{} exists, and you have not read it. It was not changed. Read it first, or use edit.",
    "part": "You have seen only part of {}, so it was not replaced. Read the rest, or use edit.",
    "an earlier version": "{} has changed since you last saw it, so it was not replaced. Read it again first.",
}


@dataclass(frozen=True)
class Rewrite:
    path: Path
    before: bytes | None
    after: bytes | None
    like: Path | None = None
    """For a move, the file whose mode it keeps."""
    is_blind: bool = False
    """It replaces all of the content without naming any, so the model must have seen that."""

    @property
    def access(self) -> FileChange:
        return FileChange(self.path, "create" if self.before is None else "delete" if self.after is None else "change")


@dataclass(frozen=True)
class Plan:
    changes: Sequence[Rewrite]
    output: str


class _Landing(Record):
    token: int
    changes: tuple[Staged, ...]
    output: str
    diff: str
    sights: tuple[seen.Sight, ...] = ()
    reports: tuple[str, ...] = ()
    """One for each change, as it was planned."""
    landed: bool = False
    """Noted before a formatter runs, since the hashes then no longer tell."""


def existing_content(path: Path) -> bytes:
    if not path.is_file():
        raise no_such_file(path)
    if path.stat().st_size > FILE_BYTES:
        raise ToolError(f"{path} is over {FILE_BYTES:,} bytes. Change it with a shell command.")
    if not os.access(path, os.W_OK):
        raise ToolError(f"{path} is read-only.")
    return path.read_bytes()


class FileTool(Tool[Arguments]):
    @abstractmethod
    def plan(self, arguments: Arguments, workspace: Workspace) -> Plan:
        """Work out every change, and make none."""

    async def run(self, arguments: Arguments, context: CallContext) -> ToolResult:
        # It is brief, and left to finish it never leaves a folder behind that no note mentions.
        landing, plan = await asyncio.shield(self._run(arguments, context))
        written = [change.path for change in landing.changes if change.after and change.path.is_file()]
        notes = []
        if formatters := aftercare.formatters(written, context):
            await context.journal.note(landing.model_copy(update={"landed": True}))
            notes = [await asyncio.to_thread(aftercare.reformat, helper, path, context) for helper, path in formatters]
            faults.reach("file.formatted")
        reports = await asyncio.to_thread(_formatted_reports, landing, plan, context) if formatters else landing.reports
        verdicts = await aftercare.verdicts(written, context)
        output = "\n".join(filter(None, [landing.output, *notes, *reports, *verdicts]))
        formatted = {path for _, path in formatters}
        sights = [await asyncio.to_thread(_as_now, s) if s.path in formatted else s for s in landing.sights]
        changed: JsonObject = {"diff": landing.diff, "files": [str(item.path) for item in landing.changes]}
        return ToolResult(output, changed | seen.as_metadata(sights))

    def review(self, arguments: Arguments, call: SessionCall) -> str | None:
        """The diff. An edit that cannot apply gets no word here: that would tell of a file that may not be read."""
        workspace = call.scope.workspace_in(call.home)
        with suppress(ToolError, OSError):
            return "".join(_diff(change, workspace) for change in self.plan(arguments, workspace).changes)
        return None

    async def interrupt(self, context: CallContext) -> str:
        if (landing := context.journal.recall(_Landing)) is None:
            return ""
        if landing.landed:
            return landing.output
        stage = Stage(context.call_id, context.journal.token, landing.changes)
        await asyncio.to_thread(stage.take_over, landing.token)
        account = await asyncio.to_thread(_account, stage, landing, context.workspace)
        await asyncio.to_thread(stage.clear)
        return account

    async def _run(self, arguments: Arguments, context: CallContext) -> tuple[_Landing, Plan | None]:
        """The plan is known only to the attempt that made it."""
        plan = None
        if (landing := context.journal.recall(_Landing)) is None:
            plan = await asyncio.to_thread(self.plan, arguments, context.workspace)
            landing = await self._stage(plan, context)
        if not landing.landed:
            await asyncio.to_thread(_land, landing, context)
        return landing, plan

    async def _stage(self, plan: Plan, context: CallContext) -> _Landing:
        for change in plan.changes:
            if change.is_blind and change.before and change.before.strip():
                known = await context.host.store.read(seen.knowledge_of, context.call_id, change.path, change.before)
                if known != "all":
                    raise ToolError(_UNSEEN[known].format(context.workspace.display(change.path)))
        landing = await asyncio.to_thread(_describe, plan, context)
        stage = Stage(context.call_id, landing.token, landing.changes)
        try:
            for index, change in enumerate(plan.changes):
                await asyncio.to_thread(stage.fill, index, change.after, change.like or change.path)
            faults.reach("file.filled")
            await context.journal.note(landing)
        except Exception:
            await asyncio.to_thread(stage.clear)
            raise
        faults.reach("file.staged")
        return landing


def _describe(plan: Plan, context: CallContext) -> _Landing:
    staged = []
    for change in plan.changes:
        if change.access not in context.cleared:
            raise ToolError(f"{change.path} appeared, vanished or moved just now. Nothing was changed. Look again.")
        if _would_store_a_mask(change, context):
            raise ToolError(
                f"{change.path} holds a key that is hidden from you, and this would destroy it. Edit around it."
            )
        beside = next(folder for folder in change.path.parents if folder.exists())
        staged.append(Staged(path=change.path, beside=beside, before=digest(change.before), after=digest(change.after)))
    diff = "".join(_diff(change, context.workspace) for change in plan.changes)
    return _Landing(
        token=context.journal.token,
        changes=tuple(staged),
        output=context.mask(plan.output),
        diff=context.mask(diff)[:_DIFF_CHARACTERS],
        sights=tuple(_sight(change, plan) for change in plan.changes if change.after is not None),
        reports=tuple(_report(change, change.after, plan, context) for change in plan.changes),
    )


def _report(change: Rewrite, after: bytes | None, plan: Plan, context: CallContext) -> str:
    source = _source(change, plan)
    if after is None or (source.path != change.path and not context.may_read(source.path)):
        return ""
    return clean(report(change.path, source.before, after, context, len(plan.changes)))


def _formatted_reports(landing: _Landing, plan: Plan | None, context: CallContext) -> list[str]:
    """A formatter moves lines. After a crash, a file that it has changed gets no report."""
    reports = []
    for index, (staged, planned) in enumerate(zip(landing.changes, landing.reports, strict=False)):
        now = staged.path.read_bytes() if staged.path.is_file() else None
        if digest(now) == staged.after:
            reports.append(planned)
        elif plan:
            reports.append(_report(plan.changes[index], now, plan, context))
    return reports


def _source(change: Rewrite, plan: Plan) -> Rewrite:
    return next(item for item in plan.changes if item.path == (change.like or change.path))


def _sight(change: Rewrite, plan: Plan) -> seen.Sight:
    whole = seen.Sight(path=change.path, version=seen.version_of(change.after or b""))
    source = _source(change, plan)
    if change.is_blind or not source.before:
        return whole
    earlier = seen.Sight(path=source.path, version=seen.version_of(source.before))
    return whole.model_copy(update={"lines": None, "edit_of": earlier})


def _as_now(sight: seen.Sight) -> seen.Sight:
    """A formatter adds nothing that the model would have to see."""
    return sight.model_copy(update={"version": seen.version_of(sight.path.read_bytes())})


def _would_store_a_mask(change: Rewrite, context: CallContext) -> bool:
    before = (change.before or b"").decode(errors="replace")
    return MASK.encode() in (change.after or b"") and MASK not in before and MASK in context.mask(before)


def _land(landing: _Landing, context: CallContext) -> None:
    stage = Stage(context.call_id, context.journal.token, landing.changes)
    stage.take_over(landing.token)
    stage.clear(range(1, landing.token))
    progress = [stage.progress(index) for index in range(len(landing.changes))]
    if not set(progress) <= {"landed", "ready"}:
        account = _account(stage, landing, context.workspace)
        stage.clear()
        if "unknown" in progress:
            raise OutcomeUnknown(
                f"The outcome is unknown: a crash cut this call off, and files have changed since. {account}"
            )
        raise ToolError(f"Something else changed a file while this call was under way. {account}")
    for index, state in enumerate(progress):
        if state == "ready":
            stage.land(index)
    stage.clear()


def _account(stage: Stage, landing: _Landing, workspace: Workspace) -> str:
    words = {"landed": "applied", "ready": "not applied", "overtaken": "not applied", "unknown": "unknown"}
    states = ((workspace.display(change.path), stage.progress(index)) for index, change in enumerate(landing.changes))
    return "; ".join(f"{name}: {words[state]}" for name, state in states) + "."


def _diff(change: Rewrite, workspace: Workspace) -> str:
    before, after = (split_lines((data or b"").decode(errors="replace")) for data in (change.before, change.after))
    name = workspace.display(change.path)
    if max(len(before), len(after)) > _DIFF_LINES:
        return f"--- {name}\n+++ {name}\n@@ too large to show @@\n"
    return "".join(line.rstrip("\r\n") + "\n" for line in comparing.unified(before, after, name))
