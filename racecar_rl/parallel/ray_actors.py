"""Workers as Ray actors.

Ray's driver takes over signal handlers, prints, and ends its own process when it loses the cluster. So it
runs in a process of its own. A private Ray is in that process's group, which ends with the caller.
"""

import importlib.util
import os
import pickle
import secrets
import sys
from collections.abc import Callable, Collection
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import cloudpickle

from racecar_rl.cache import scratch_folder
from racecar_rl.errors import InputError, RacecarError
from racecar_rl.parallel.hosted import Hosted
from racecar_rl.parallel.pool import Pool
from racecar_rl.parallel.processes import Processes
from racecar_rl.parallel.transport import Job, Reply, Transport, Worker, WorkerError, WorkerLost, encode

_SHORT = Path("/tmp")
_JOIN_SECONDS = 18.0
_DRIVER_SECONDS = 120.0
_PRIVATE = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on Linux too, this makes the node's address loopback
    "RAY_AUTH_MODE": "token",
    "RAY_worker_niceness": "0",  # or any other busy process starves the actors
    "RAY_process_group_cleanup_enabled": "0",  # keeps the actors in the driver's process group
}


class RayActors(Transport):
    """`address` is a cluster's HOST:PORT, or "local" for a private one-node Ray that ends on close."""

    def __init__(self, size: int, address: str) -> None:
        if not importlib.util.find_spec("ray"):
            raise InputError("Ray, our extra `ray`, is not installed. `pip install ray~=2.61.0` adds it.")
        self.size, self._address = size, address
        with ExitStack() as opened:
            folder = None
            if address == "local":  # not under TMPDIR, which may be too long for the paths of Ray's sockets
                folder = str(opened.enter_context(scratch_folder(_SHORT if _SHORT.is_dir() else None)))
            self._driver = opened.enter_context(Pool(Processes(1), _DRIVER_SECONDS))
            self._connect(folder)
            self._opened = opened.pop_all()

    def send(self, worker: int, job: Job, timeout: float | None) -> None:
        self._ask("send", worker, encode(job))

    def receive(self, workers: Collection[int], timeout: float) -> Reply | None:
        reply = self._ask("receive", list(workers), timeout)
        return pickle.loads(reply) if reply else None

    def replace(self, worker: int) -> None:
        self._ask("replace", worker)

    def host(self, name: str, kind: Callable[[], object], beside: int | None = None) -> Hosted:
        """Put `kind()` on a further actor, on that worker's node or the caller's. It is never replaced."""
        self._ask("host", name, cloudpickle.dumps(kind), beside)
        return Hosted(name, partial(self._ask, "call"))

    def close(self) -> None:
        """A cluster ends the actors of a driver that has gone."""
        self._opened.close()

    def _connect(self, folder: str | None) -> None:
        self._driver.run_each(_load, [(folder,)])  # a slow import is not the cluster's fault
        self._driver.timeout = _DRIVER_SECONDS if folder else _JOIN_SECONDS
        try:
            self._driver.run_each(_call, [("connect", self.size, self._address, folder)])
        except WorkerError as error:
            cause = "It does not answer." if isinstance(error, WorkerLost) else error.what.splitlines()[-1]
            cause = cause.removeprefix("ConnectionError: ")
            if folder:
                raise RacecarError(f"Ray could not be started. {cause}") from None
            raise InputError(
                f"Cannot join a Ray cluster at {self._address}. {cause} "
                "Give the HOST:PORT of `ray start --head`, on a machine that is one of its nodes, or `local`."
            ) from None
        self._driver.timeout = _DRIVER_SECONDS

    def _ask(self, verb: str, *arguments: Any) -> Any:
        try:
            (result,) = self._driver.run_each(_call, [(verb, *arguments)])
        except WorkerError as error:
            raise RacecarError(f"Ray at {self._address} is lost: its driver {error.what}") from None
        if isinstance(result, RacecarError):
            raise result
        return result


def _load(host: Worker, folder: str | None) -> None:
    """Ray reads its environment variables on import."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    if folder:
        os.environ.update(_PRIVATE, RAY_AUTH_TOKEN=secrets.token_hex())
        os.environ.update(TMPDIR=folder, PYTHONPATH=os.pathsep.join(map(os.path.abspath, sys.path)))
    from racecar_rl.parallel.ray_driver import RayCaller

    host.state["driver"] = RayCaller()


def _call(host: Worker, verb: str, *arguments: Any) -> Any:
    try:
        return getattr(host.state["driver"], verb)(*arguments)
    except RacecarError as error:
        return error
