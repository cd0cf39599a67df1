"""Keep the garbage collector out of the way while something large is built."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """Building a large program or trace makes no garbage, yet the collector would walk it again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@contextmanager
def building_for_good() -> Iterator[None]:
    """As `collector_paused`, for what lasts to the end: it joins the oldest generation unwalked."""
    with collector_paused():
        yield
        if not gc.get_freeze_count():  # what the user has frozen must stay so
            gc.freeze()
            gc.unfreeze()
