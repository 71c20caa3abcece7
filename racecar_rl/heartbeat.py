"""Says what a process is busy with, so that a terminal is never silent for long."""

import logging
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

QUIET_SECONDS = 1.2

activities: list[str] = []
"""Those under way, in any thread. The newest is named."""


@contextmanager
def busy(activity: str) -> Iterator[None]:
    activities.append(activity)
    try:
        yield
    finally:
        activities.remove(activity)


class Heartbeat(logging.StreamHandler):
    """Logs to stderr. On a terminal, it fills a silence with one line, which the next output covers."""

    def __init__(self) -> None:
        super().__init__(sys.stderr)
        self._spoke = self._beat = time.monotonic()
        if sys.stderr.isatty():
            threading.Thread(target=self._fill_silences, daemon=True).start()

    def emit(self, record: logging.LogRecord) -> None:
        self._clear()
        super().emit(record)
        self._spoke = self._beat = time.monotonic()

    def _clear(self) -> None:
        if self._beat > self._spoke:
            self.stream.write(" " * 60 + "\r")
            self._beat = self._spoke

    def _fill_silences(self) -> None:
        while True:
            time.sleep(0.1)
            assert self.lock
            with self.lock:
                now, newest = time.monotonic(), activities[-1:]
                if not newest:
                    self._clear()
                elif now - self._spoke > QUIET_SECONDS and now - self._beat > 0.5:
                    self.stream.write(f"{newest[0]}... {now - self._spoke:.0f} s".ljust(60) + "\r")
                    self._beat = now
                self.flush()
