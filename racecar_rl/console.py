"""How a process speaks, waits and ends, whether it is the racecar command or a ROS 2 node."""

import gc
import io
import logging
import os
import shlex
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FrameType
from typing import NoReturn

from racecar_rl.errors import InputError, RacecarError
from racecar_rl.extras import EXTRAS, INSTALLER, install_command
from racecar_rl.heartbeat import Heartbeat
from racecar_rl.store.access import flush_uploads

log = logging.getLogger("racecar_rl")

interrupted = threading.Event()
"""Set by Ctrl-C, which compiled libraries may report as some other error."""

INTERRUPTED = 130
SAVING_SECONDS = 4.0
"""Ctrl-C often arrives twice, from the terminal and from a launcher. A repeat within this time is ignored."""
PEER_TIMEOUT = 3600.0
"""Seconds that one worker waits for a living other. One update of a declared network can take minutes."""
QUIET_SECONDS = 30.0
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def run_and_exit(main: Callable[[], int | None]) -> NoReturn:
    """Log to stderr, treat SIGTERM as Ctrl-C, and turn an expected error into one message and a status."""
    # Libraries make a million lasting objects. Searching those for cycles took a fifth of a short run.
    gc.set_threshold(2000, 10, 1000)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper) and stream.encoding.lower() != "utf-8":
            stream.reconfigure(errors="replace")  # a legacy code page lacks most letters
    log.addHandler(Heartbeat())
    log.setLevel(logging.INFO)
    log.propagate = False  # a reward function may reconfigure the root logger
    last_interrupt = -SAVING_SECONDS

    def interrupt(number: int, frame: FrameType | None) -> None:
        nonlocal last_interrupt
        if time.monotonic() - last_interrupt > SAVING_SECONDS:
            last_interrupt = time.monotonic()
            interrupted.set()
            raise KeyboardInterrupt

    for number in _STOP_SIGNALS:
        signal.signal(number, interrupt)
    try:
        try:
            status = main() or 0
        finally:
            flush_uploads()
    except RacecarError as error:
        log.error("Error: %s", error)
        status = error.exit_status
    except KeyboardInterrupt:
        status = INTERRUPTED
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and error.name in EXTRAS:
            _ask_for(error.name)
        if not interrupted.is_set():
            raise
        status = INTERRUPTED
    for number in _STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    gc.freeze()  # or they are searched once more on the way out
    sys.exit(status)


@contextmanager
def until_interrupted() -> Iterator[None]:
    """Ctrl-C ends the block quietly, also where a library, such as rclpy, turns it into another error."""
    try:
        yield
    except KeyboardInterrupt:
        pass
    except Exception:
        if not interrupted.is_set():
            raise


@contextmanager
def uninterrupted() -> Iterator[None]:
    """A Ctrl-C that comes during the block takes effect at its end."""
    if threading.current_thread() is not threading.main_thread():
        yield  # only the main thread is ever interrupted
        return
    held: list[int] = []
    handlers = {number: signal.signal(number, lambda came, _: held.append(came)) for number in _STOP_SIGNALS}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    if held:
        signal.raise_signal(held[0])


def _ask_for(module: str) -> NoReturn:
    if installer := os.environ.get(INSTALLER):
        os.execv(installer, [installer, "--with", EXTRAS[module].name, *sys.argv[1:]])
    log.error("Error: This needs %s. To install it: %s", EXTRAS[module].purpose, install_command(module))
    sys.exit(InputError.exit_status)


def command_line(*arguments: str) -> str:
    """A command for the user to copy, started as this one was: through ./run, or directly."""
    join = subprocess.list2cmdline if sys.platform == "win32" else shlex.join
    return join([os.environ.get("RACECAR_COMMAND", "racecar"), *arguments])


def short(location: str) -> str:
    """A path relative to the current folder, if it lies inside."""
    path = Path(location)
    return str(path.relative_to(Path.cwd())) if path.is_relative_to(Path.cwd()) else location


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
