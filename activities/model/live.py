"""A reply as it streams: gathered here, and written to the store in batches for people to watch."""

from collections import defaultdict

from outlast.activities.attempt import Attempt
from outlast.activities.model.exchange import Delta
from outlast.base.ids import new_id, now_ms
from outlast.contracts.transcript import ReasoningPart, Span, TextPart
from outlast.store import Transaction

_Block = tuple[str, int]


class LiveReply:
    def __init__(self, attempt: Attempt, reply_id: str) -> None:
        self.received = 0
        """Characters of any kind."""
        self._attempt = attempt
        self._reply_id = reply_id
        self._part_ids: defaultdict[_Block, str] = defaultdict(lambda: new_id("prt"))
        self._unwritten: defaultdict[_Block, list[str]] = defaultdict(list)

    def add(self, delta: Delta) -> None:
        self.received += len(delta.text)
        if delta.kind != "arguments" and delta.text:
            self._unwritten[delta.kind, delta.block].append(delta.text)

    async def flush(self) -> None:
        batch, self._unwritten = self._unwritten, defaultdict(list)
        if batch:
            await self._attempt.write(self._append, {block: "".join(texts) for block, texts in batch.items()})

    def _append(self, tx: Transaction, batch: dict[_Block, str]) -> None:
        for block, text in batch.items():
            if (part := tx.transcripts.part(self._part_ids[block])) is None:
                shape, reply = TextPart if block[0] == "text" else ReasoningPart, tx.transcripts.reply(self._reply_id)
                part = shape.of(reply, id=self._part_ids[block], text="", time=Span(start=now_ms()))
                tx.transcripts.add_part(part)
            tx.transcripts.stream(part, text)
