"""Python's garbage collector, set for our processes. With its defaults, it takes a third of the time of our imports."""

import atexit
import gc


def collect_seldom() -> None:
    gc.set_threshold(200_000, 10, 20)
    atexit.register(gc.freeze)  # Nothing is gained by one more collection on the way out.
