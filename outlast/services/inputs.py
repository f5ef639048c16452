"""A person's words and files, checked and cleaned on their way in."""

import base64
import mimetypes
from collections.abc import Sequence
from pathlib import Path

from outlast.base.errors import UsageError
from outlast.base.ids import new_id
from outlast.base.text import clean
from outlast.contracts.transcript import Attachment, attached_text
from outlast.store.inbox import Input, Timing

TEXT_LIMIT = 1_000_000
_MEDIA_LIMIT = 5_000_000
_KEY_LIMIT = 200
_MEDIA_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp", "application/pdf")


def make_input(text: str, key: str | None, delivery: Timing, files: Sequence[Path | str] = ()) -> Input:
    if not text.strip():
        raise UsageError("The message is empty. Say what the agent should do.")
    if len(text) > TEXT_LIMIT:
        raise UsageError(f"The message is over {TEXT_LIMIT:,} characters. Put it in a file, and name that file.")
    attached = [_attach(Path(file)) for file in files]
    return Input(
        key=checked_key(key),
        text=clean(text),
        delivery=delivery,
        documents=tuple(item for item in attached if isinstance(item, str)),
        attachments=tuple(item for item in attached if isinstance(item, Attachment)),
    )


def checked_key(key: str | None) -> str:
    if key is not None and not 0 < len(key) <= _KEY_LIMIT:
        raise UsageError(f"An id must have from 1 to {_KEY_LIMIT} characters.")
    return clean(key or new_id("inp"))


def _attach(path: Path) -> Attachment | str:
    mime = mimetypes.guess_type(path.name)[0]
    limit = _MEDIA_LIMIT if mime in _MEDIA_TYPES else TEXT_LIMIT
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise UsageError(f"Cannot attach {path}: {error.strerror}.") from None
    if len(data) > limit:
        raise UsageError(f"Cannot attach {path}: it is over {limit:,} bytes. Name it in the prompt instead.")
    if mime in _MEDIA_TYPES:
        return Attachment(
            mime=mime, url=f"data:{mime};base64,{base64.b64encode(data).decode()}", filename=clean(path.name)
        )
    try:
        return clean(attached_text(path.absolute(), data.decode("utf-8-sig")))
    except UnicodeDecodeError:
        raise UsageError(f"Cannot attach {path}: it is not UTF-8 text, an image or a PDF.") from None
