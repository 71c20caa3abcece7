"""Every wait has a time-out, and says what it waits for."""

import time
from collections.abc import Callable

from racecar_rl.errors import RacecarError
from racecar_rl.workers.console import log

QUIET_SECONDS = 30.0


def wait_for(what: str, attempt: Callable[[], object], timeout: float, pause: float = 0.02) -> None:
    """Repeat `attempt` until it returns something true."""
    start, told = time.monotonic(), False
    while not attempt():
        waited = time.monotonic() - start
        if waited > timeout:
            raise RacecarError(f"Gave up after {timeout:g} s of waiting for {what}.")
        if waited > QUIET_SECONDS and not told:
            log.info("Waiting for %s.", what)
            told = True
        if pause:
            time.sleep(pause)
