"""The backup's format: a gzipped tar of a home's files, then a manifest with their hashes. These functions block."""

import gzip
import hashlib
import io
import os
import shutil
import stat
import tarfile
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

from outlast import __version__
from outlast.base.errors import UsageError
from outlast.base.home import Home
from outlast.base.ids import now_ms
from outlast.contracts.record import Record

STORE = "outlast.db"
_MANIFEST = "manifest.json"
_FORMAT = 1
_FILES = ("auth.json", "server-password")
# Not `trails`: a trail must never be set back.
_FOLDERS = ("calls", "mcp-logins", "secrets", "snapshots", "trusted")


class Manifest(Record):
    format: int
    version: str
    created: int
    home: Path
    hashes: dict[str, str]


def write(home: Home, store: Path, target: Path) -> None:
    """`store` is a copy, made before this: what it refers to was on disk by then, and is never rewritten."""
    with tempfile.NamedTemporaryFile(dir=target.parent, prefix=f".{target.name}.") as staged:
        with tarfile.open(fileobj=staged, mode="w:gz", compresslevel=3) as archive:
            hashes = {STORE: _add(archive, STORE, store)}
            for path in _contents(home):
                name = path.relative_to(home.path).as_posix()
                with suppress(FileNotFoundError):  # A job's working file, gone since it was listed.
                    if stat.S_ISDIR(mode := path.lstat().st_mode):
                        archive.addfile(_member(name, None))
                    elif stat.S_ISREG(mode):
                        hashes[name] = _add(archive, name, path)
            manifest = Manifest(format=_FORMAT, version=__version__, created=now_ms(), home=home.path, hashes=hashes)
            data = manifest.model_dump_json().encode()
            archive.addfile(_member(_MANIFEST, len(data)), io.BytesIO(data))
        staged.flush()
        os.fsync(staged.fileno())
        _publish(Path(staged.name), target)


def unpack(source: Path, folder: Path) -> Manifest:
    """Into an empty folder. Raises unless all is there, and as it was written."""
    hashes = {}
    try:
        with gzip.open(source) as stream, tarfile.open(fileobj=stream, mode="r|") as archive:
            for member in archive:
                path = folder / _checked_name(member)
                (path if member.isdir() else path.parent).mkdir(mode=0o700, parents=True, exist_ok=True)
                if content := archive.extractfile(member):
                    path.touch(mode=0o600, exist_ok=False)
                    with path.open("r+b") as file:
                        shutil.copyfileobj(content, file)
                        file.seek(0)
                        hashes[member.name] = hashlib.file_digest(file, "sha256").hexdigest()
            while stream.read(1 << 20):  # The checksum is at the very end.
                pass
        if hashes.pop(_MANIFEST, None) is None:
            raise ValueError("it has no manifest")
        manifest = _read_manifest(folder / _MANIFEST)
        if STORE not in hashes or hashes != manifest.hashes:
            raise ValueError("its files are not those that its manifest lists")
    except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError, ValueError, FileExistsError) as error:
        raise UsageError(f"{source} is not a whole backup of outlast: {error}. Nothing was changed.") from None
    return manifest


def _read_manifest(file: Path) -> Manifest:
    try:
        manifest = Manifest.model_validate_json(file.read_bytes())
    except ValueError:
        raise ValueError("its manifest cannot be read") from None
    if manifest.format > _FORMAT:
        raise UsageError(f"This backup was made by outlast {manifest.version}. Upgrade outlast. Nothing was changed.")
    file.unlink()
    return manifest


def _checked_name(member: tarfile.TarInfo) -> PurePosixPath:
    name = PurePosixPath(member.name)
    is_inside = bool(name.parts) and not name.is_absolute() and ".." not in name.parts
    if is_inside and (member.isfile() or member.isdir()):
        is_at_the_top = member.isfile() and len(name.parts) == 1
        if name.name in (STORE, _MANIFEST, *_FILES) if is_at_the_top else name.parts[0] in _FOLDERS:
            return name
    raise ValueError(f"it holds {member.name!r}")


def _contents(home: Home) -> Iterator[Path]:
    yield from (home.path / name for name in _FILES)
    for top in (home.path / name for name in _FOLDERS):
        for place, folders, names in os.walk(top, onerror=_unless_gone):
            folders[:] = sorted(name for name in folders if not name.startswith("tmp_objdir"))
            if not Path(place).is_symlink():
                yield Path(place)
            for name in sorted(names):
                # Without its lock, a command that has not ended counts as unknown, and never as not started.
                is_live_keeper = top == home.calls and name == "lock" and "exit" not in names
                # An index names objects that may have come after their folder was read.
                is_of_the_moment = top.name == "snapshots" and (name == "index" or name.endswith(".lock"))
                if not (is_live_keeper or is_of_the_moment):
                    yield Path(place, name)


def _unless_gone(error: OSError) -> None:
    if not isinstance(error, FileNotFoundError):
        raise error


def _add(archive: tarfile.TarFile, name: str, path: Path) -> str:
    """By way of a copy, since a command's output may grow or shrink meanwhile."""
    with path.open("rb") as file, tempfile.SpooledTemporaryFile(1 << 24, dir=str(path.parent)) as still:
        digest = hashlib.sha256()
        while chunk := file.read(1 << 20):
            digest.update(chunk)
            still.write(chunk)
        member = _member(name, still.tell())
        still.seek(0)
        archive.addfile(member, still)
    return digest.hexdigest()


def _member(name: str, size: int | None) -> tarfile.TarInfo:
    member = tarfile.TarInfo(name)
    member.mtime = now_ms() // 1000
    member.type, member.mode = (tarfile.DIRTYPE, 0o700) if size is None else (tarfile.REGTYPE, 0o600)
    member.size = size or 0
    return member


def _publish(staged: Path, target: Path) -> None:
    """Never over another file."""
    try:
        os.link(staged, target)
    except FileExistsError:
        raise
    except OSError:  # A file system without links.
        target.touch(mode=0o600, exist_ok=False)
        shutil.copyfile(staged, target)
