"""Says what a process is busy with, so that a terminal is never silent for long."""

import logging
import os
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
        for handler in logging.getLogger("racecar_rl").handlers:
            if isinstance(handler, Heartbeat) and not activities:
                handler.clear()  # before a result is printed


class Heartbeat(logging.StreamHandler):
    """Logs to stderr. On a terminal, it fills a silence with one line, which the next output covers."""

    def __init__(self) -> None:
        super().__init__(sys.stderr)
        self._spoke = self._beat = time.monotonic()
        if os.isatty(0) and os.isatty(2):  # a launch's nodes have no input, and leave this to the launcher
            threading.Thread(target=self._fill_silences, daemon=True).start()

    def emit(self, record: logging.LogRecord) -> None:
        self.clear()
        super().emit(record)
        self._spoke = self._beat = time.monotonic()

    def clear(self) -> None:
        assert self.lock
        with self.lock:
            if self._beat > self._spoke:
                print(" " * 60, end="\r", file=self.stream, flush=True)
                self._beat = self._spoke

    def _fill_silences(self) -> None:
        while True:
            time.sleep(0.1)
            assert self.lock
            with self.lock:
                now, newest = time.monotonic(), activities[-1:]
                if not newest:
                    self.clear()
                elif now - self._spoke > QUIET_SECONDS and now - self._beat > 0.5:
                    self.stream.write(f"{newest[0]}... {now - self._spoke:.0f} s".ljust(60) + "\r")
                    self._beat = now
                self.flush()
