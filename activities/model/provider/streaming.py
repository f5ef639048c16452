"""One streamed call, with no retry of its own."""

import asyncio
import importlib
import logging
import math
import sys
from collections.abc import AsyncGenerator

import litellm

from outlast.activities.model.exchange import Completion, Delta, Prompt, ProviderError
from outlast.activities.model.provider.accounting import NoAccounting, spare_the_recount
from outlast.activities.model.provider.assembly import Assembly
from outlast.activities.model.provider.errors import explain
from outlast.activities.model.provider.request import arguments_for
from outlast.models import Route, catalogue

_LOADED_LATE = ("openai.resources", "openai.types.chat", "litellm.proxy.openai_files_endpoints.common_utils", "aiohttp")

litellm.suppress_debug_info = True
# A file of equal lines is a reply like any other.
litellm.REPEATED_STREAMING_CHUNK_LIMIT = sys.maxsize
# Its messages can quote a request, and every failure comes to us as an exception anyway.
logging.getLogger("LiteLLM").setLevel(logging.CRITICAL)


def warm_up() -> None:
    """Load what the first call would. It opens no socket and starts no thread, so the process may fork afterwards."""
    for module in _LOADED_LATE:
        importlib.import_module(module)
    catalogue.find("openai", "")


async def stream(way: Route, prompt: Prompt, api_key: str | None) -> AsyncGenerator[Delta | Completion]:
    """Ends with a `Completion`, or raises `ProviderError`."""
    assembly, clock, response = Assembly(way), asyncio.get_running_loop().time, None
    end = clock() + (way.timeout_seconds or math.inf)
    # Only content moves this on: a stalled server may well go on sending keep-alives.
    deadline = min(end, clock() + way.idle_seconds)
    arguments = arguments_for(way, prompt, api_key)
    try:
        async with asyncio.timeout_at(deadline):
            response = await litellm.acompletion(**arguments, litellm_logging_obj=NoAccounting(way.wire_id))
        spare_the_recount(response)
        while not assembly.is_complete:
            async with asyncio.timeout_at(deadline):
                chunk = await anext(response, None)
            if chunk is None:
                break
            for delta in assembly.add(chunk):
                deadline = min(end, clock() + way.idle_seconds)
                yield delta
    except TimeoutError:
        problem = (
            f"took over {way.timeout_seconds:g} s" if deadline == end else f"sent nothing for {way.idle_seconds:g} s"
        )
        raise ProviderError("transient", f"The model {problem}.") from None
    except ProviderError:
        raise
    except Exception as error:  # LiteLLM's errors have no common base.
        raise explain(error, way) from None
    finally:
        if response is not None:
            await response.aclose()
    yield assembly.completion()
