"""LiteLLM prices each reply three times, and builds log records of it. We use none of that, and it is slow."""

import uuid
from datetime import datetime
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
