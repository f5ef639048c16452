"""What follows a change to a file: its formatter, and its language server's verdict."""

import asyncio
import subprocess
from collections.abc import Sequence
from pathlib import Path

from outlast.activities.lsp.places import FILE_BYTES, Place, is_too_large
from outlast.activities.lsp.pool import LspFailure
from outlast.activities.tools.base import CallContext
from outlast.base.text import one_line
from outlast.config import programs
from outlast.config.programs import Launch
from outlast.contracts.extensions import Helper

_FORMAT_SECONDS = 60
_DIAGNOSTIC_SECONDS = 5
_MOST_ERRORS = 20
_MOST_FILES_CHECKED = 10


def formatters(paths: Sequence[Path], context: CallContext) -> list[tuple[Launch | Helper, Path]]:
    """A bare `Helper` is one that the project uses, and that is not installed."""
    found: list[tuple[Launch | Helper, Path]] = []
    for path in paths:
        place, is_inside = (path.parent, context.workspace), path.is_relative_to(context.workspace.root)
        used = [
            item
            for item in context.secrets.formatters
            if is_inside and item.handles(path) and programs.is_used(item, *place)
        ]
        launch = next(filter(None, (programs.launch_of(item, *place, context.environment) for item in used)), None)
        if chosen := launch or next((item for item in used if item.needs_one_of), None):
            found.append((chosen, path))
    return found


def server_for(path: Path, context: CallContext) -> Launch | None:
    helpers = (
        item for item in context.secrets.language_servers if item.name in context.scope.inventory.language_servers
    )
    return programs.server_for(path, helpers, context.workspace, context.environment)


def reformat(launch: Launch | Helper, path: Path, context: CallContext) -> str:
    """Formatting twice is formatting once, so after a crash it is simply run again. This blocks."""
    name, before = context.workspace.display(path), path.read_bytes()
    if isinstance(launch, Helper):
        return f"{name} was not formatted: the project uses {launch.name}, which is not installed or not trusted."
    helper = launch.helper
    try:
        subprocess.run(
            [word.replace("$FILE", str(path)) for word in helper.command],
            cwd=launch.folder,
            env={**context.environment, **helper.environment},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_FORMAT_SECONDS,
            check=True,
        )
    except (OSError, subprocess.SubprocessError) as error:
        said = (getattr(error, "stderr", None) or b"").decode(errors="replace") or str(error)
        return f"{helper.name} could not format {name}: {one_line(said, 300)}"
    return "" if path.read_bytes() == before else f"{helper.name} has reformatted {name}."


async def verdicts(paths: Sequence[Path], context: CallContext) -> list[str]:
    inside = [path for path in paths if path.is_relative_to(context.workspace.root)]
    return await asyncio.gather(*(_verdict(path, context) for path in inside[:_MOST_FILES_CHECKED]))


async def _verdict(path: Path, context: CallContext) -> str:
    if (launch := server_for(path, context)) is None:
        return ""
    helper = launch.helper
    name = context.workspace.display(path)
    if is_too_large(path):
        return f"{name} was not checked: it is over {FILE_BYTES:,} bytes."
    try:
        server = await context.host.language_servers.server(launch, context.workspace.root, context.environment)
    except LspFailure as failure:
        return f"{name} was not checked: {failure}"
    if (diagnostics := await server.diagnostics(path, _DIAGNOSTIC_SECONDS)) is None:
        return f"{name} was not checked: {helper.name} has not answered yet."
    lines = []
    errors = [item for item in diagnostics if item.severity in (None, 1)]
    for error in errors[:_MOST_ERRORS]:
        place = Place.from_wire(path, error.range.start.line, error.range.start.character)
        lines.append(f"{name}:{place.line}:{place.character}: {one_line(str(error.message), 400)}")
    lines += [f"[{len(errors) - _MOST_ERRORS} more]"] * (len(errors) > _MOST_ERRORS)
    return "\n".join([f"{helper.name} finds errors:", *lines]) if lines else f"{helper.name} finds no errors in {name}."
