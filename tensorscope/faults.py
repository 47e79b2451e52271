"""Faults of our own: contained for users, raised under test."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager

from tensorscope.limits import OutOfTime

_log = logging.getLogger("tensorscope")


@contextmanager
def contained(stage: str) -> Iterator[None]:
    """Let the rest of the report go on when `stage` fails or runs out of time. An interrupt passes through."""
    try:
        yield
    except OutOfTime:
        _log.debug("%s ran out of time", stage)
    except Exception:
        if os.environ.get("TENSORSCOPE_RAISE"):
            raise
        _log.debug("%s failed", stage, exc_info=True)
