"""Finds out what is wrong with a store, and says it plainly."""

import asyncio
import os
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pydantic import ValidationError
from sqlalchemy.exc import DatabaseError, DBAPIError, InterfaceError, InternalError, NoResultFound, OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeout

from outlast.store import files
from outlast.store.errors import WAYS_BACK, BrokenRecord, StoreDamaged, StoreUnavailable, is_not_text

_OF_THE_SCHEMA = ("no such table", "no such column", "already exists", "unsupported file format", "malformed")
# PostgreSQL's: data or an index is corrupt, a table or a column is missing, a table exists already.
_DAMAGE_STATES = ("XX001", "XX002", "42P01", "42703", "42P07")


class Health:
    def __init__(self, url: str, file: Path | None) -> None:
        self._url = url
        self._file = file
        self._identity: int | None = None

    def note_identity(self) -> None:
        self._identity = files.identity(self._file) if self._file else None

    def check_writable(self) -> None:
        self._check_identity()
        if self._file and not os.access(self._file, os.W_OK):
            raise StoreUnavailable(f"The store {self._file} is read-only, so no job can go on.")

    async def check_movable(self) -> None:
        """For whoever waits on a worker: raises if what is wrong with the file may keep a job standing for ever."""
        if self._file is None:
            return
        self.check_writable()
        if (mark := _mark_of(self._file)).exists():
            if cause := await asyncio.to_thread(files.damage_in, self._file, thorough=True):
                raise self._damaged(cause)
            mark.unlink(missing_ok=True)

    def _check_identity(self) -> None:
        """Open connections would go on with the old file, which nobody else sees."""
        if self._file and self._identity and files.identity(self._file) != self._identity:
            raise StoreUnavailable(f"The store {self._file} was removed or replaced while it was open.")

    def _damaged(self, cause: object, *, in_a_record: bool = False) -> StoreDamaged:
        advice = WAYS_BACK if self._file else "Restore the database from a dump."
        if in_a_record:
            advice = "`outlast doctor` names the job, and `outlast abort` ends it and sets the record aside."
        return StoreDamaged(f"The store {self._file or self._url} is damaged: {cause}. {advice}")

    @contextmanager
    def plain_errors(self) -> Iterator[None]:
        self._check_identity()
        try:
            yield
        except BrokenRecord as error:
            raise self._damaged(error, in_a_record=True) from error
        except NoResultFound as error:
            raise self._damaged("a record is missing", in_a_record=True) from error
        except ValidationError as error:
            if not _arose_here(error):
                raise
            raise self._damaged("a record cannot be read", in_a_record=True) from error
        except (DBAPIError, PoolTimeout, UnicodeDecodeError) as error:
            cause = getattr(error, "orig", error)
            if is_not_text(cause):
                raise self._damaged("a record is not text", in_a_record=True) from error
            if self._is_damage(error, cause):
                with suppress(OSError):
                    if self._file:
                        _mark_of(self._file).touch()
                raise self._damaged(str(cause).partition("\n")[0]) from error
            if isinstance(error, OperationalError | InterfaceError | InternalError | PoolTimeout):
                raise StoreUnavailable(f"The store at {self._url} cannot be used: {cause}") from error
            raise

    def _is_damage(self, error: Exception, cause: Exception) -> bool:
        if self._file is None:
            return getattr(cause, "sqlstate", None) in _DAMAGE_STATES
        if isinstance(error, UnicodeDecodeError):  # SQLite's message quotes a schema that is garbage.
            return _arose_here(error)
        return type(error) is DatabaseError or any(words in str(cause) for words in _OF_THE_SCHEMA)


def _mark_of(file: Path) -> Path:
    """Left by the process that met the damage, which may be a worker that can record nothing."""
    return file.with_name(f"{file.name}.suspect")


def _arose_here(error: Exception) -> bool:
    """In reading a row, and not in the caller's own work."""
    here = Path(__file__).parent
    places = [Path(frame.f_code.co_filename) for frame, _ in traceback.walk_tb(error.__traceback__)]
    ours = [place for place in places if place.is_relative_to(here.parent)]
    return bool(ours) and ours[-1].is_relative_to(here) and ours[-1].name != "store.py"
