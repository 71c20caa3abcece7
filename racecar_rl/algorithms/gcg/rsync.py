"""Keeps a driver's copy of a run in step with the trainer's: checkpoints come, and rollouts go."""

import shutil
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from racecar_rl.console import log
from racecar_rl.errors import InputError, RacecarError
from racecar_rl.settings.record import SETTINGS
from racecar_rl.store.interface import Store
from racecar_rl.store.local import LocalStore

PERIOD, TIMEOUT = 2.0, 120.0
_ORIGIN = ".rsync"
_FETCHED = (f"--include=/{SETTINGS}", "--include=/model/***", "--include=/tracks/***", "--exclude=*")


@contextmanager
def copying(store: Store, remote: str) -> Iterator[None]:
    """In the background. rsync renames a file into place once it is whole, as a Store does."""
    if not shutil.which("rsync") or not isinstance(store, LocalStore):
        raise InputError("--rsync needs the rsync program, and a folder for the driver's copy of the run.")
    if store.list() and store.get(_ORIGIN) != remote.encode():  # copying deletes what the trainer lacks
        raise InputError(f"{store.location} is not empty, and is not a copy of {remote}. Name a new folder.")
    here, there, stopping = f"{store.folder.absolute()}/", f"{remote.rstrip('/')}/", threading.Event()

    def send() -> str:
        return _rsync("--", f"{here}rollouts", there) if store.list("rollouts") else ""

    def exchange(known: str) -> str:
        failure = _rsync("--delete-after", "--delay-updates", *_FETCHED, "--", there, here) or send()
        if failure and not known:
            log.warning("Warning: rsync fails, and is tried again: %s", failure)
        return failure

    def keep_copying(failure: str) -> None:
        while not stopping.wait(PERIOD):
            failure = exchange(failure)

    with store.writing():
        store.put(_ORIGIN, remote.encode())
        first = exchange("")  # at once, since an old copy may say that a resumed run has finished
        (copier := threading.Thread(target=keep_copying, args=[first], daemon=True)).start()
        try:
            yield
        finally:
            stopping.set()
            copier.join(2 * TIMEOUT)
            failure = send()
    if failure:
        raise RacecarError(
            f"The last rollouts are only in {store.location}. Run this again to send them: {failure}"
        )


def _rsync(*arguments: str) -> str:
    """What went wrong, if anything did."""
    command = ["rsync", "--recursive", "--times", "--exclude=.*.partial", *arguments]
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=TIMEOUT
        )
    except subprocess.TimeoutExpired:
        return f"no answer in {TIMEOUT:g} s"
    vanished = 24  # the trainer deleted an old checkpoint meanwhile
    return "" if done.returncode in (0, vanished) else done.stderr.partition("\n")[0] or "it was stopped"
