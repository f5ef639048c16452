"""One file of a review: its patch, its two texts, and who wrote it."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal

from outlast.base.errors import OutlastError, UsageError
from outlast.base.text import clean
from outlast.jobs import secrets
from outlast.jobs.scope import Scope
from outlast.models import masked, secret_values
from outlast.services import blaming
from outlast.services.blaming import Blame, Writer
from outlast.services.caller import Caller
from outlast.services.reviewing import Entry, Review
from outlast.workspaces.snapshots import ABSENT
from outlast.workspaces.snapshots.records import EXECUTABLE, LINK, digest_of

MOST_BYTES = 2_000_000
_MOST_TRACED_BYTES = 20_000_000
_SNIFFED_BYTES = 8000  # As git does.


@dataclass(frozen=True)
class FileChange:
    kind: Literal["text", "binary", "huge"]
    patch: str = ""
    texts: tuple[str, str] | None = None
    """Before and after. A stored patch has none."""
    sizes: tuple[int | None, int | None] = (None, None)
    remark: str = ""
    blame: Blame = field(default_factory=Blame)
    writers: dict[str, list[Writer]] = field(default_factory=dict)


def entry_of(review: Review, key: str) -> Entry:
    if key not in review.entries:
        raise UsageError(f"{clean(key)} is not among the job's changes.")
    return review.entries[key]


async def file_change(caller: Caller, review: Review, entry: Entry, *, whole: bool) -> FileChange:
    """`whole`: the patch has all of the file's lines."""
    scope, writers = await caller.store.read(
        lambda tx: (Scope.of(tx, review.session.id), blaming.writers(tx, review, entry))
    )
    keys: Sequence[str] = ()
    with suppress(OutlastError, OSError):  # They may be on another host, or collected.
        keys = secret_values(scope.settings, secrets.load(caller.home, scope.configuration.secrets_id))
    if entry.patch:
        text = entry.patch.patch
        kind: Literal["text", "binary", "huge"] = "huge" if len(text) > MOST_BYTES else "text"
        kind = "binary" if is_binary(text) else kind
        return FileChange(kind, masked(text, keys) if kind == "text" else "", writers=writers)
    return await asyncio.to_thread(_from_snapshots, review, entry, writers, keys, whole)


def is_binary(patch: str) -> bool:
    return "\n@@" not in patch and ("\nBinary files " in patch or "\nGIT binary patch" in patch)


def _from_snapshots(
    review: Review, entry: Entry, writers: dict[str, list[Writer]], keys: Sequence[str], whole: bool
) -> FileChange:
    assert entry.change
    archive, before, after = review.archive, entry.change.before or ABSENT, entry.change.after or ABSENT
    history = blaming.history_of(review, entry)
    versions = list(
        {before, after, *(one or ABSENT for _, item in history for one in (item.before, item.after))} - {ABSENT}
    )
    size = dict(zip(versions, archive.sizes(versions), strict=True))
    sizes, remark = (size.get(before), size.get(after)), _remark(before, after)
    if max(size.get(before, 0), size.get(after, 0)) > MOST_BYTES:
        return FileChange("huge", sizes=sizes, remark=remark, writers=writers)
    is_traced = sum(size.values()) <= _MOST_TRACED_BYTES
    contents = archive.contents(versions if is_traced else (before, after))
    if any(b"\0" in contents[version][:_SNIFFED_BYTES] for version in (before, after)):
        return FileChange("binary", sizes=sizes, remark=remark, writers=writers)
    old, new = (_text(contents[version], keys) for version in (before, after))
    if before and after:
        context = f"--unified={MOST_BYTES if whole else 3}"
        patch = _text(archive.git.run("diff", "--no-color", context, digest_of(before), digest_of(after)), keys)
    else:
        lines = (old or new).removesuffix("\n").split("\n") if old or new else []
        header = f"@@ -0,0 +1,{len(lines)} @@\n" if after else f"@@ -1,{len(lines)} +0,0 @@\n"
        patch = header * bool(lines) + "".join(f"{'+' if after else '-'}{line}\n" for line in lines)
    blame = Blame.trace(contents[before], history, contents) if is_traced else Blame()
    return FileChange("text", patch, (old, new), sizes, remark, blame, writers)


def _text(content: bytes, keys: Sequence[str]) -> str:
    return masked(clean(content.decode(errors="replace")), keys)


def _remark(before: str, after: str) -> str:
    if LINK in (before[:6], after[:6]):
        return "A symbolic link"
    if after and before.startswith(EXECUTABLE) != after.startswith(EXECUTABLE):
        return "Executable" if after.startswith(EXECUTABLE) else "No longer executable"
    return ""
