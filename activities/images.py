"""Images, in a size and a format that every provider takes."""

import base64
import io
import zlib
from functools import lru_cache

from PIL import Image, ImageOps, UnidentifiedImageError

from outlast.contracts.transcript import Attachment

# Anthropic's limit once a request has more than 20 images. Keeping to it from the first keeps the cached prefix.
_LONGEST_SIDE = 2000
_MOST_BYTES = 3_750_000  # 5 MB in base64.
_MOST_PIXELS = 80_000_000
_AS_THEY_ARE = {"PNG": "image/png", "JPEG": "image/jpeg"}
_PNG = b"\x89PNG\r\n\x1a\n"
_READ = ("PNG", "JPEG", "GIF", "WEBP")


class Unreadable(Exception):
    pass


def fitted(file: Attachment) -> Attachment:
    """Raises `Unreadable`. The same image always gives the same bytes."""
    mime, url = _fitted_url(file.url)
    return file.model_copy(update={"mime": mime, "url": url})


@lru_cache(maxsize=128)
def _fitted_url(url: str) -> tuple[str, str]:
    try:
        mime, data, _ = fit(base64.b64decode(url.partition(",")[2]))
    except ValueError as error:
        raise Unreadable(f"it is not a readable image ({error}).") from None
    return mime, f"data:{mime};base64,{base64.b64encode(data).decode()}"


def fit(data: bytes) -> tuple[str, bytes, str]:
    """Its type, its bytes (the given ones if they will do), and a note if it was scaled. Raises `Unreadable`."""
    data = _without_damaged_metadata(data)
    try:
        with Image.open(io.BytesIO(data), formats=_READ) as image:
            if image.width * image.height > _MOST_PIXELS:
                raise Image.DecompressionBombError
            image.load()
            if image.format in _AS_THEY_ARE and max(image.size) <= _LONGEST_SIDE and len(data) <= _MOST_BYTES:
                return _AS_THEY_ARE[image.format], data, ""
            is_large, is_photo = max(image.size) > _LONGEST_SIDE, image.format == "JPEG"
            note = f" It is scaled down from {image.width} x {image.height} pixels: crop a copy to see detail."
            return *_encoded(_smaller(image), is_photo=is_photo), note if is_large else ""
    except UnidentifiedImageError:
        raise Unreadable("it is not a readable image.") from None
    except Image.DecompressionBombError:  # Pillow's own limit is the higher one.
        raise Unreadable(f"it has over {_MOST_PIXELS:,} pixels.") from None
    except (OSError, SyntaxError, ValueError) as error:
        raise Unreadable(f"it is not a readable image ({error}).") from None


def _without_damaged_metadata(data: bytes) -> bytes:
    """Viewers skip an optional PNG chunk whose checksum is wrong. Pillow refuses the whole image for it."""
    if not data.startswith(_PNG):
        return data
    kept, start = [_PNG], len(_PNG)
    while (end := start + 12 + int.from_bytes(data[start : start + 4])) <= len(data):
        chunk, start = data[start:end], end
        if not chunk[4:5].islower() or zlib.crc32(chunk[4:-4]) == int.from_bytes(chunk[-4:]):
            kept.append(chunk)
    return b"".join([*kept, data[start:]])


def _smaller(image: Image.Image) -> Image.Image:
    """Upright, in RGBA. It is scaled as early as it can be, since a copy at full size takes up to 320 MB."""
    if image.mode not in ("RGB", "RGBA", "L") or "transparency" in image.info:
        whole, image = image, image.convert("RGBA")
        whole.close()
    image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    return ImageOps.exif_transpose(image).convert("RGBA")


def _encoded(image: Image.Image, *, is_photo: bool) -> tuple[str, bytes]:
    if not is_photo:
        image.save(lossless := io.BytesIO(), "PNG")
        if lossless.tell() <= _MOST_BYTES:
            return "image/png", lossless.getvalue()
    on_white = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")
    on_white.save(lossy := io.BytesIO(), "JPEG", quality=80)
    return "image/jpeg", lossy.getvalue()
