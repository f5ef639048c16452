"""AGENTS.md and its kin, and the files and URLs that `instructions` names."""

import glob
import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from outlast.base.text import clean
from outlast.config.gate import Gate
from outlast.config.layer import Layer
from outlast.config.sources import Sources
from outlast.config.syntax.located import FILE_BYTES, read_text
from outlast.config.trust import Reason
from outlast.contracts.settings import Instruction
from outlast.contracts.workspace import Workspace

NAMES = ("AGENTS.md", "CLAUDE.md", "CONTEXT.md")
_MOST_MATCHES = 200
_URL_SECONDS = 5


def wanted(
    sources: Sources, layers: Sequence[Layer], workspace: Workspace, gate: Gate, warn: Callable[[str], None]
) -> dict[Path | str, Reason | None]:
    """Each file that the gate admits, and each URL, with the reason why it needs trust if it does."""
    files = [*personal_files(sources)[:1], *filter(gate.admits, project_files(sources))]
    found: dict[Path | str, Reason | None] = dict.fromkeys(path.resolve() for path in files)
    for layer in layers:
        where = layer.table.where("instructions")
        for entry in layer.document.instructions:
            if is_url(entry):
                reason = Reason(where, "fetches instructions from the web", entry, entry)
                found.setdefault(entry, reason if layer.in_project else None)
                continue
            near = matching_files(entry, sources.project_folders, workspace)
            files = near or matching_files(entry, [Path(layer.table.source).parent], workspace)
            is_relative = near and not entry.startswith(("/", "~/"))
            for path in files:
                if not (layer.in_project or (is_relative and gate.is_diverted(path))) or gate.admits(path, where):
                    found.setdefault(path.resolve())
            if not files and layer.in_project and "*" not in entry:
                warn(f"{where}: there is no file {entry}.")
    return found


def read_all(places: Sequence[Path | str], workspace: Workspace, warn: Callable[[str], None]) -> Iterator[Instruction]:
    for place in places:
        item = read_file(place, workspace) if isinstance(place, Path) else fetch(place)
        if item is None:
            warn(f"The instructions at {str(place).partition('?')[0]} could not be fetched, and are left out.")
        elif item.text.strip():
            yield item


def personal_files(sources: Sources) -> list[Path]:
    """Only the first counts."""
    places = (sources.outlast_folder / "AGENTS.md", sources.opencode_folder / "AGENTS.md")
    return list(filter(sources.finder.is_file, (*places, sources.claude_folder / "CLAUDE.md")))


def project_files(sources: Sources) -> list[Path]:
    """Every copy of the first name that exists."""
    copies = (
        list(filter(sources.finder.is_file, (folder / name for folder in sources.project_folders))) for name in NAMES
    )
    return next(filter(None, copies), [])


def is_url(entry: str) -> bool:
    return entry.startswith(("http://", "https://"))


def matching_files(entry: str, folders: Sequence[Path], workspace: Workspace) -> list[Path]:
    pattern = re.sub("^~(?=/)", lambda _: glob.escape(str(workspace.user_home)), entry)
    found = (
        folder / name
        for folder in folders
        for name in itertools.islice(glob.iglob(pattern, root_dir=folder, recursive=True), _MOST_MATCHES)  # noqa: PTH207
    )
    return sorted({path for path in found if path.is_file()})


def read_file(path: Path, workspace: Workspace) -> Instruction:
    return Instruction(source=clean(workspace.display(path)), text=read_text(path, errors="replace"))


def fetch(url: str) -> Instruction | None:
    import httpx  # Slow to import, and seldom needed.

    try:
        with httpx.stream("GET", url, timeout=_URL_SECONDS, follow_redirects=True) as response:
            pieces = list(itertools.islice(response.raise_for_status().iter_text(FILE_BYTES), 2))
    except (httpx.HTTPError, httpx.InvalidURL):
        return None
    # The query or the user name may be a credential.
    source = str(httpx.URL(url).copy_with(query=None, userinfo=b""))
    return Instruction(source=source, text=clean("".join(pieces))) if len(pieces) < 2 else None
