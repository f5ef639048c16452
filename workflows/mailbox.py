"""Signals, from their arrival until they are in the store."""

from collections.abc import Sequence

from temporalio import workflow
from temporalio.common import RawValue

from outlast.contracts.session import SIGNAL_LIMIT, WAKE, Signal

# A batch of signals at their limit stays under Temporal's 2 MiB, even with every character escaped again.
_BATCH_CHARACTERS = SIGNAL_LIMIT
_BATCH_SIGNALS = 100


class Mailbox:
    """Takes any signal without reading it, so that no argument can fail the workflow."""

    def __init__(self) -> None:
        self._signals: list[Signal] = []
        self._woken = True  # A run begins by looking at the store.
        self._delivering = False

    @property
    def has_mail(self) -> bool:
        return self._woken or bool(self._signals)

    @property
    def settled(self) -> bool:
        """Everything that has arrived is in the store."""
        return not self.has_mail and not self._delivering

    def put(self, name: str, arguments: Sequence[RawValue] = ()) -> None:
        if name == WAKE:
            self._woken = True
            return
        data = arguments[0].payload.data if arguments else b""
        self._signals.append(Signal.of(workflow.uuid4().hex, name, data))

    def take(self) -> tuple[Signal, ...]:
        batch: list[Signal] = []
        size = 0
        while self._signals and size < _BATCH_CHARACTERS and len(batch) < _BATCH_SIGNALS:
            batch.append(self._signals.pop(0))
            size += len(batch[-1].argument or "")
        self._woken, self._delivering = False, True
        return tuple(batch)

    def delivered(self, batch: tuple[Signal, ...], stored: int | None) -> None:
        """A replay may take a larger batch than was sent, since Temporal does not compare arguments."""
        if stored is not None:
            self._signals[:0] = batch[stored:]
        self._delivering = False
