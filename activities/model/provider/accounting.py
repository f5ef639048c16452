"""LiteLLM prices each reply three times, and builds log records of it. We use none of that, and it is slow."""

import uuid
from datetime import datetime
from types import SimpleNamespace
from typing import Any

from litellm.litellm_core_utils.litellm_logging import Logging


class NoAccounting(Logging):  # type: ignore[misc]
    def __init__(self, model: str) -> None:
        call_id = str(uuid.uuid4())
        super().__init__(model, [], True, "acompletion", datetime.now(), call_id, function_id="")
        self.stream_options = {"include_usage": True}  # A stream looks here to see whether to pass the usage on.

    def response_cost_calculator(self, *args: Any, **kwargs: Any) -> None:
        pass

    def claim_stream_success(self) -> bool:
        return False

    def pre_call(self, *args: Any, **kwargs: Any) -> None:
        pass


def spare_the_recount(stream: Any) -> None:
    """A stream ends by building the whole reply, to count its tokens. There is no need if the provider gave totals."""
    recount = stream._finalize_completed_stream

    async def end(cache_hit: bool) -> Any:
        reports = [usage for chunk in stream.chunks if (usage := getattr(chunk, "usage", None))]
        if stream.sent_last_chunk and len(reports) == 1 and reports[0].prompt_tokens and reports[0].completion_tokens:
            return SimpleNamespace(choices=[], usage=reports[0])
        return await recount(cache_hit=cache_hit)

    stream._finalize_completed_stream = end
