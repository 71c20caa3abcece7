"""Stops a call that never returns, at no cost to those that do."""

import faulthandler
import signal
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
        self.hang: Hang | None = None
        """Set once it has struck, even if the function then caught it."""
        signal.signal(signal.SIGALRM, self._look)
        faulthandler.enable(_STDERR)

    @contextmanager
    def watching(self) -> Iterator[None]:
        self._rewind()
        signal.setitimer(signal.ITIMER_REAL, self._patience / _LOOKS, self._patience / _LOOKS)
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            faulthandler.cancel_dump_traceback_later()

    def _rewind(self) -> None:
        self._last_seen, self._looks = self._position(), 0
        # For a call that no exception can end: print where it is, and end the process.
        faulthandler.dump_traceback_later(1.1 * self._patience + _GRACE_SECONDS, exit=True, file=_STDERR)

    def _look(self, _: int, frame: FrameType | None) -> None:
        self._looks += 1
        if self._position() != self._last_seen:
            self._rewind()
        elif self._looks >= _LOOKS:
            self.hang = Hang(f"It was still running after {self._patience:g} s, and was stopped.")
            raise self.hang
