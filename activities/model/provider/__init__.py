"""The only code that knows LiteLLM, and how providers differ.

`conversation` turns a transcript into turns, one of the `formats` turns those into a request and reads the reply,
`relay` carries both, and `streaming` drives them.
"""

import os

# LiteLLM reads these as it is imported. Without them it fetches its price table, and loads any `.env` in reach.
os.environ.update(LITELLM_LOCAL_MODEL_COST_MAP="True", LITELLM_OFFLINE_MODE="true", LITELLM_MODE="PRODUCTION")

from outlast.activities.model.provider.streaming import stream, warm_up

__all__ = ["stream", "warm_up"]
