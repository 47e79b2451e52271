"""How much work one report may take."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager

SECONDS_PER_REPORT = 2.0
COPIED_BYTES = 256 * 2**20
COPIED_OBJECTS = 200_000
RESULT_ELEMENTS = 64 * 2**20
REHEARSED_OPERATIONS = 5 * 10**9
ELEMENTS_READ = 500_000_000
MEMBERS_READ = 20_000
NESTING = 32
FRAMES = 200
CELL_CHARACTERS = 500_000
REMEMBERED_CELLS = 2_000
TENSORS_LISTED = 24


class OutOfTime(BaseException):
    """Not an Exception, so that library code in a rehearsal cannot swallow it."""


class Deadline:
    """Counts this thread's processor time, so a busy machine gets the same report as an idle one."""

    def __init__(self, seconds: float = SECONDS_PER_REPORT) -> None:
        self.seconds = seconds
        self._end = time.thread_time() + seconds

    @property
    def left(self) -> float:
        return self._end - time.thread_time()

    def share(self, fraction: float) -> Deadline:
        return Deadline(self.left * fraction)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """For imports, so that a kernel's first report is as good as its later ones."""
        left = self.left
        yield
        self._end = time.thread_time() + left

    def check(self) -> None:
        if self.left <= 0:
            raise OutOfTime
