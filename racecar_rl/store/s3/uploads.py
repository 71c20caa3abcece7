"""A process's writes to S3, carried out in order on a thread. Until then, their bytes wait on disk."""

import logging
import shutil
import tempfile
import threading
from collections.abc import Callable, Hashable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from racecar_rl.errors import RacecarError
from racecar_rl.store.local import LocalStore
from racecar_rl.store.s3.server import Address, Server

QUIET_SECONDS = 2.0

log = logging.getLogger(__name__)


class _Task(NamedTuple):
    do: Callable[[], object]
    has_file: bool = False


class Uploads:
    """A newer task for an address replaces the queued one and goes last, after whatever it may refer to."""

    def __init__(self, server: Server) -> None:
        self.server = server
        self._queue: dict[Hashable, _Task] = {}
        self._changed = threading.Condition()
        self._folder: LocalStore | None = None
        self._failure: Exception | None = None
        self._has_told = False
        threading.Thread(target=self._work, name="uploads", daemon=True).start()

    def put(self, address: Address, data: bytes) -> None:
        """A failure is raised once, to stop the job. What the job writes as it stops is still kept."""
        with self._changed:
            self._spool.put("/".join(address), data)
            self._add(address, _Task(partial(self._send, address), has_file=True))
            if self._failure and not self._has_told:
                self._has_told = True
                raise self._unsent()

    def delete(self, address: Address) -> None:
        with self._changed:
            self._drop_file(address)
            self._add(address, _Task(partial(self.server.delete, address)))

    def later(self, chore: Callable[[], None]) -> None:
        with self._changed:
            self._add(chore, _Task(chore))

    def get(self, address: Address) -> bytes | None:
        with self._changed:
            if task := self._queue.get(address):
                return self._spool.get("/".join(address)) if task.has_file else None
        found = self.server.get(address)
        return found.data if found else None

    def list(self, start: Address) -> list[Address]:
        with self._changed:  # first, or a file that is sent meanwhile would be in neither
            queued = {
                address: task.has_file
                for address, task in self._queue.items()
                if isinstance(address, Address) and "/".join(address).startswith("/".join(start))
            }
        exists = dict.fromkeys(self.server.list(start), True) | queued
        return sorted(address for address in exists if exists[address])

    def flush(self) -> None:
        """Until the server has everything."""

        def is_over() -> bool:
            return not self._queue or self._failure is not None

        with self._changed:
            if not self._changed.wait_for(is_over, QUIET_SECONDS):
                log.info(
                    "Waiting for uploads to S3. Until they are sent, they are in %s.", self._spool.folder
                )
                self._changed.wait_for(is_over)
            if self._failure:
                raise self._unsent()
            if self._folder:
                shutil.rmtree(self._folder.folder, ignore_errors=True)
                self._folder = None

    def stop(self, failure: Exception) -> None:
        """Send nothing more."""
        with self._changed:
            self._failure = self._failure or failure
            self._changed.notify_all()

    @property
    def _spool(self) -> LocalStore:
        self._folder = self._folder or LocalStore(Path(tempfile.mkdtemp(prefix="racecar_rl-unsent-")))
        return self._folder

    def _add(self, name: Hashable, task: _Task) -> None:
        self._queue.pop(name, None)
        self._queue[name] = task
        self._changed.notify_all()

    def _work(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._queue and not self._failure)
                name, task = next(iter(self._queue.items()))
            try:
                task.do()
            except Exception as failure:
                return self.stop(failure)
            with self._changed:
                if self._queue[name] is task:
                    self._drop_file(name)
                    del self._queue[name]
                    self._changed.notify_all()

    def _send(self, address: Address) -> None:
        """Unless it has been replaced: a newer version must wait for its own turn."""
        with self._changed:
            data = self.get(address) if next(iter(self._queue)) == address else None
        if data is not None:
            self.server.put(address, data)

    def _drop_file(self, name: Hashable) -> None:
        if isinstance(name, Address) and name in self._queue and self._queue[name].has_file:
            self._spool.delete("/".join(name))

    def _unsent(self) -> RacecarError:
        kept = f" The files that were not sent are in {self._spool.folder}, in a folder for each bucket."
        return RacecarError(f"{self._failure}{kept}")
