"""A reply as it streams: gathered here, and written to the store in batches for people to watch."""

from collections import defaultdict

from outlast.activities.attempt import Attempt
from outlast.activities.model.exchange import Delta
from outlast.ids import now_ms
from outlast.store import Transaction
from outlast.transcript import ReasoningPart, Span, TextPart


class LiveReply:
    def __init__(self, attempt: Attempt, reply_id: str) -> None:
        self.received = 0
        """Characters of any kind."""
        self._attempt = attempt
        self._reply_id = reply_id
        self._unwritten: defaultdict[str, list[str]] = defaultdict(list)

    def add(self, delta: Delta) -> None:
        self.received += len(delta.text)
        if delta.kind != "arguments" and delta.text:
            self._unwritten[delta.kind].append(delta.text)

    async def flush(self) -> None:
        batch, self._unwritten = self._unwritten, defaultdict(list)
        if batch:
            await self._attempt.write(self._append, {kind: "".join(texts) for kind, texts in batch.items()})

    def _append(self, tx: Transaction, batch: dict[str, str]) -> None:
        begun = tx.transcripts.parts(self._reply_id)
        for kind, text in batch.items():
            part = next((part for part in begun if part.type == kind), None)
            if part is None:
                shape = TextPart if kind == "text" else ReasoningPart
                part = shape.of(tx.transcripts.reply(self._reply_id), text="", time=Span(start=now_ms()))
                tx.transcripts.add_part(part)
            tx.transcripts.stream(part, text)
