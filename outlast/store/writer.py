"""Runs the transactions that write. Those that queue up behind one commit share the next, and so its sync."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from sqlalchemy import Connection, text

from outlast.base import faults
from outlast.store.dialects import Dialect
from outlast.store.prepared import Prepared

Result = TypeVar("Result")

_SAVE, _TAKE_BACK, _RELEASE = (Prepared(text(f"{verb} member")) for verb in ("SAVEPOINT", "ROLLBACK TO", "RELEASE"))


@dataclass(frozen=True)
class Write(Generic[Result]):
    name: str
    """Of the fault points on both sides of its commit."""
    session_id: str
    run: Callable[[Connection], Result]
    outcome: Future[Result] = field(default_factory=Future)


class Writer:
    """The writes of one lane would wait for each other in the database. They wait here, where that takes no thread."""

    def __init__(self, dialect: Dialect) -> None:
        self._dialect = dialect
        self._threads = ThreadPoolExecutor(dialect.writers, "store-write")
        self._lanes: dict[str, list[Write[Any]]] = {}
        self._mutex = threading.Lock()

    def submit(self, lane: str, write: Write[Result]) -> Future[Result]:
        with self._mutex:
            if lane not in self._lanes:
                self._threads.submit(self._drain, lane)
            self._lanes.setdefault(lane, []).append(write)
        return write.outcome

    def _drain(self, lane: str) -> None:
        while queued := self._take(lane):
            if group := [write for write in queued if write.outcome.set_running_or_notify_cancel()]:
                self._settle(group)
            if len(self._lanes) > self._dialect.writers:  # Others wait for a thread, so this lane goes to the back.
                with suppress(RuntimeError):  # Unless the process is ending.
                    self._threads.submit(self._drain, lane)
                    return

    def _take(self, lane: str) -> list[Write[Any]]:
        with self._mutex:
            queue = self._lanes[lane]
            taken = queue[: self._dialect.largest_group]
            del queue[: len(taken)]
            if not taken:
                del self._lanes[lane]
            return taken

    def _settle(self, group: list[Write[Any]]) -> None:
        """Even a failure is told only after the commit, since it may rest on what an earlier one wrote."""
        try:
            outcomes = self._commit(group)
        except BaseException as error:
            outcomes = [_Failure(error)] * len(group)
        for write, outcome in zip(group, outcomes, strict=True):
            if isinstance(outcome, _Failure):
                write.outcome.set_exception(outcome.error)
            else:
                write.outcome.set_result(outcome)

    def _commit(self, group: list[Write[Any]]) -> list[object]:
        run = _in_savepoint if len(group) > 1 else _run
        with self._dialect.writing(group[0].session_id) as connection:
            outcomes = [run(write, connection) for write in group]
        for write, outcome in zip(group, outcomes, strict=True):
            if not isinstance(outcome, _Failure):
                faults.reach(f"after.{write.name}")
        return outcomes


@dataclass(frozen=True)
class _Failure:
    error: BaseException


def _run(write: Write[Result], connection: Connection) -> Result:
    result = write.run(connection)
    faults.reach(f"before.{write.name}")
    return result


def _in_savepoint(write: Write[Any], connection: Connection) -> object:
    _SAVE.run(connection)
    try:
        outcome = _run(write, connection)
    except Exception as error:
        outcome = _Failure(error)
        try:
            _TAKE_BACK.run(connection)
        except Exception:  # On a full disk, SQLite has rolled the whole group back.
            raise error from None
    _RELEASE.run(connection)
    return outcome
