"""Notices when a reward's copies keep more and more, as one does that remembers every step.

DeepRacer's one car makes 15 calls a second, and ours make thousands, so such a file would fill the memory.
"""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

import psutil

_FIRST_LOOK = 256
"""Calls. Later looks come at doubling counts, so that noise in the measurement seldom changes the outcome."""


class Growth:
    def __init__(self, budget: float) -> None:
        """Bytes that the calls in this process may keep."""
        self.generation = 0
        """A copy of an earlier generation is imported afresh when its next episode starts."""
        self._process = psutil.Process()
        self._limit = self._memory() + budget
        self._calls = 0
        self._next_look = _FIRST_LOOK

    @contextmanager
    def excused(self) -> Iterator[None]:
        """For what a copy builds once, which its footprint accounts for."""
        before = self._memory()
        yield
        self._limit += self._memory() - before

    def count(self, calls: int) -> None:
        """Freed memory seldom shows, so every generation lasts as many calls as the first."""
        self._calls += calls
        if self._calls < self._next_look:
            return
        if self.generation or self._memory() > self._limit:
            self.generation += 1
            self._calls = 0
            gc.collect()
        else:
            self._next_look = 2 ** self._calls.bit_length()

    def _memory(self) -> int:
        return self._process.memory_info().rss
