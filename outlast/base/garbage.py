"""Python's garbage collector, set for our processes. With its defaults, it takes a third of the time of our imports."""

import atexit
import gc


def collect_seldom() -> None:
    gc.set_threshold(200_000, 10, 20)
    atexit.register(gc.freeze)  # Nothing is gained by one more collection on the way out.


def settle() -> None:
    """For a process that has made its imports, and will live long."""
    gc.freeze()  # A collection would walk all of those, and in a fork would copy their pages.
    gc.set_threshold(5_000, 20, 50)  # Memory that is reused soon is still in the processor's cache.
