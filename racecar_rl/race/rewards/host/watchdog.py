"""Stops a call that never returns, at no cost to those that do."""

import faulthandler
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

_LOOKS = 10
"""How many times the watchdog must find the same call running."""
_GRACE_SECONDS = 5.0
_STDERR = 2


class Hang(BaseException):
    """Not an Exception, so that it passes the function's own `except Exception`."""


class Watchdog:
    def __init__(self, patience: float, position: Callable[[], object]) -> None:
        """`position` must change with every call."""
        self._patience, self._position = patience, position
        self._last_seen: object = None
        self._looks = 0
        self._is_watching, self._lock = False, threading.Lock()
        self.hang: Hang | None = None
        """Set once it has struck, even if the function then caught it."""
        signal.signal(signal.SIGINT, self._strike)
        faulthandler.enable(_STDERR)
        threading.Thread(target=self._keep_looking, daemon=True).start()

    @contextmanager
    def watching(self) -> Iterator[None]:
        with self._lock:
            self._rewind()
            self._is_watching = True
        try:
            yield
        finally:
            self._is_watching = False
            with self._lock:
                faulthandler.cancel_dump_traceback_later()

    def _rewind(self) -> None:
        self._last_seen, self._looks = self._position(), 0
        # For a call that no exception can end: print where it is, and end the process.
        faulthandler.dump_traceback_later(1.1 * self._patience + _GRACE_SECONDS, exit=True, file=_STDERR)

    def _keep_looking(self) -> None:
        while True:
            time.sleep(self._patience / _LOOKS)
            with self._lock:
                self._looks += 1
                if self._is_watching and self._position() != self._last_seen:
                    self._rewind()
                elif self._is_watching and self._looks > _LOOKS:
                    _interrupt_main_thread()

    def _strike(self, _: int, frame: FrameType | None) -> None:
        if self._is_watching and self._looks > _LOOKS:
            self.hang = Hang(f"It was still running after {self._patience:g} s, and was stopped.")
            raise self.hang


def _interrupt_main_thread() -> None:
    """With a real signal, which also ends a wait."""
    if sys.platform == "win32":
        signal.raise_signal(signal.SIGINT)
    else:
        os.kill(os.getpid(), signal.SIGINT)
