"""Tests wait for conditions. The timeout only bounds a failure."""

import asyncio
import inspect
import time

patience = 90
"""In seconds. A campaign of faults raises it."""
longest_pause = 0.2
"""In seconds. The benchmarks lower it, since some figures end on a look."""


async def until(condition, what="the condition", timeout=None):
    """Poll a plain or async function until it returns something true, and return that."""
    deadline, pause = time.monotonic() + (timeout or patience), 0.01
    while True:
        value = condition()
        if inspect.isawaitable(value):
            value = await value
        if value:
            return value
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        await asyncio.sleep(pause)
        pause = min(pause * 1.25, longest_pause)
