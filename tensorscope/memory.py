"""Letting go of tensors as soon as a report is made."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def promptly_freed() -> Iterator[None]:
    """A decorator for an analysis, whose scenes and rehearsals hold tensors in reference cycles.

    With automatic collection paused, all of that is still young at the end, and collecting it is cheap.
    """
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        gc.collect(1)
        if was_enabled:
            gc.enable()
