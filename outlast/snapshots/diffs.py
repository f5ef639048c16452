"""Changes as patches that `git apply` takes. This blocks."""

import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from outlast.git import nul_separated
from outlast.snapshots.archive import Archive
from outlast.snapshots.records import Change, FileDiff


def diffs(archive: Archive, changes: Sequence[Change]) -> list[FileDiff]:
    known = {_name(archive, change.path): change for change in changes if change.is_known}
    if not known:
        return []
    before = _tree(archive, {name.lstrip("/"): change.before for name, change in known.items()})
    after = _tree(archive, {name.lstrip("/"): change.after for name, change in known.items()})
    compare = ("diff-tree", "-r", "--no-renames", before, after)
    sections = re.split(r"(?m)^(?=diff --git )", archive.git.run(*compare, "-p").decode(errors="replace"))[1:]
    found = []
    for line in archive.git.fields(*compare, "--numstat", "-z"):
        additions, deletions, name = line.split("\t", 2)
        name = name if name in known else f"/{name}"
        change = known[name]
        # git shows a file that has become a link, or the reverse, as two sections.
        count = 2 if change.before and change.after and change.before[:2] != change.after[:2] else 1
        found.append(
            FileDiff(
                file=name,
                status="modified" if change.before and change.after else "added" if change.after else "deleted",
                additions=int(additions.replace("-", "0")),
                deletions=int(deletions.replace("-", "0")),
                patch="".join(sections.pop(0) for _ in range(count)),
            )
        )
    return found


def _name(archive: Archive, path: Path) -> str:
    return str(path.relative_to(archive.root) if path.is_relative_to(archive.root) else path)


def _tree(archive: Archive, versions: dict[str, str | None]) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        git = archive.git.having(GIT_INDEX_FILE=Path(scratch, "index"))
        entries = [f"{version}\t{name}" for name, version in versions.items() if version]
        git.run("update-index", "-z", "--index-info", input=nul_separated(entries))
        return git.line("write-tree")
