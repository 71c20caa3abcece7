"""The one trainer of a run in S3 holds a lease: a small file that it rewrites while it lives."""

import contextlib
import json
import logging
import os
import socket
import threading
import time
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from racecar_rl.errors import InputError, RacecarError
from racecar_rl.store.s3.server import Address, Object, Server
from racecar_rl.store.s3.uploads import Uploads

LEASE = ".lease"
FORMAT_VERSION = 1
HEARTBEAT, TERM = 5.0, 60.0
"""Seconds between renewals, and without one after which another trainer may take over."""

log = logging.getLogger(__name__)
_given_up: set[str] = set()
"""The tokens of this process's past leases. A failed or late request can leave one on the server."""


@contextlib.contextmanager
def leased(run: Address, uploads: Uploads) -> Iterator[None]:
    """Ends once all is sent. Losing the lease stops the uploads, and with them the job."""
    lease, over = _Lease(run, uploads.server), threading.Event()

    def beat() -> None:
        try:
            while not over.wait(HEARTBEAT):
                lease.renew()
        except RacecarError as failure:
            uploads.stop(failure)

    lease.take()
    heart = threading.Thread(target=beat, name="lease", daemon=True)
    heart.start()
    try:
        yield
    finally:
        try:
            uploads.flush()
        finally:
            over.set()
            _given_up.add(lease.token)
        heart.join()
        with contextlib.suppress(RacecarError):  # the next trainer can take it over
            lease.release()


class _Lease:
    def __init__(self, run: Address, server: Server) -> None:
        self._run, self._address, self._server = run, run / LEASE, server
        self.token = uuid.uuid4().hex
        self._holder = {
            "format_version": FORMAT_VERSION,
            "token": self.token,
            "host": socket.gethostname(),
            "machine": _machine(),
            "pid": os.getpid(),
            "started": _started(os.getpid()),
        }

    def take(self) -> None:
        found = self._server.get(self._address)
        if found and self._is_alive(found):
            raise InputError(f"Another trainer is writing {self._run}, on {_holder(found).get('host')}.")
        self._write(found if self._server.get(self._address) else None)  # it may have been released
        if not self._mine():  # also where the server ignores conditions
            raise InputError(f"Another trainer is writing {self._run}.")

    def renew(self) -> None:
        found = self._server.get(self._address)
        if found and _holder(found).get("token") != self.token:
            raise RacecarError(f"Another trainer has taken over {self._run}.")
        self._write(found)

    def release(self) -> None:
        if self._mine():
            self._server.delete(self._address)

    def _mine(self) -> bool:
        found = self._server.get(self._address)
        return found is not None and _holder(found).get("token") == self.token

    def _write(self, over: Object | None) -> None:
        condition = {"IfMatch": over.version} if over else {"IfNoneMatch": "*"}
        self._server.put(
            self._address, json.dumps(self._holder | {"time": time.time()}).encode(), **condition
        )

    def _is_alive(self, first: Object) -> bool:
        """A holder on another machine is watched until it renews the lease, or the lease runs out."""
        holder = _holder(first)
        if str(holder.get("token")) in _given_up:
            return False
        if self._holder["machine"] and holder.get("machine") == self._holder["machine"]:
            return _started(holder.get("pid")) == holder.get("started")
        left = TERM - max(first.age, 0)
        if left > 0:
            log.info("Waiting up to %.0f s to see if the trainer on %s is alive.", left, holder.get("host"))
        deadline = time.monotonic() + left
        while time.monotonic() < deadline:
            time.sleep(HEARTBEAT / 5)
            found = self._server.get(self._address)
            if found is None or found.version != first.version:
                return found is not None
        return False


def _holder(lease: Object) -> dict[str, Any]:
    with contextlib.suppress(ValueError, TypeError):
        return dict(json.loads(lease.data))
    return {}


def _machine() -> str | None:
    """The same for processes that can see each other's ids."""
    with contextlib.suppress(OSError):
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return f"{boot} {Path('/proc/self/ns/pid').readlink()}"
    return None


def _started(pid: object) -> str | None:
    """When a living process began, which tells it from a later one with its id."""
    with contextlib.suppress(OSError, ValueError):
        fields = Path(f"/proc/{int(str(pid))}/stat").read_text().rpartition(")")[2].split()
        return None if fields[0] == "Z" else fields[19]
    return None
