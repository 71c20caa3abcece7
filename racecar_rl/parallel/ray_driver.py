"""The Ray side of RayActors. Jobs and replies pass as bytes, since Ray would hand out read-only arrays."""

import logging
import os
import pickle
import socket
import time
from collections.abc import Iterator
from contextlib import chdir, contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any
from unittest import mock

import ray
from ray._private.node import Node as RayNode
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from racecar_rl.errors import RacecarError
from racecar_rl.parallel.transport import WORKER_ENVIRONMENT, Worker, WorkerLost, answer

_CHECK_SECONDS, _KNOCK_SECONDS = 1.0, 4.0
_CALL_SECONDS = 90.0
"""For a hosted object's answer. Its actor may still be starting."""
Node = dict[str, Any]
_STORE_BYTES = 2**29
"""Holds only the messages under way. By default Ray claims 30 % of the memory."""


class Actor:
    def __init__(self, worker: int, working_folder: str) -> None:
        os.chdir(working_folder)
        self._worker = Worker(worker)

    def run(self, job: bytes) -> bytes:
        return answer(self._worker, job)

    def ping(self) -> None:
        pass


class Host(Actor):
    def __init__(self, kind: bytes) -> None:
        self._worker = Worker(0, {"object": pickle.loads(kind)()})


def call_from_worker(name: str, job: bytes) -> bytes:
    try:
        return ray.get(_host_called(name).run.remote(job), timeout=_CALL_SECONDS)
    except (RayError, ValueError) as error:  # the second, if no living actor has that name
        raise RacecarError(f"The {name} was lost ({type(error).__name__}).") from None


@cache
def _host_called(name: str) -> Any:
    return ray.get_actor(name)


@dataclass
class _Seat:
    """Where a worker or a hosted object is, and what it has been asked."""

    occupant: int | str
    """A worker's number, or a hosted object's name."""
    node: Node
    actor: Any
    job: Any = None
    ping: Any = None
    checked: float = field(default_factory=time.monotonic)

    def check(self) -> None:
        """Ray reports an idle actor's death only when it is called, and is slow to give up on a node."""
        if time.monotonic() < self.checked + _CHECK_SECONDS:
            return
        if not _answers(self.node):
            raise self.lost("the node does not answer")
        if self.ping and ray.wait([self.ping], timeout=0)[0]:
            self.ping = self.collect(self.ping)
        if not self.ping and not self.job:
            self.ping = self.actor.ping.remote()
        self.checked = time.monotonic()

    def collect(self, call: Any) -> Any:
        try:
            return ray.get(call)
        except RayError as error:
            # An actor that could not start has a traceback, whose last line says why.
            text = str(error).strip()
            raise self.lost(text.splitlines()[-1] if "Traceback" in text else type(error).__name__) from None

    def lost(self, cause: str) -> RacecarError:
        what = f"was lost on the Ray node {self.node['NodeManagerAddress']} ({cause})."
        if isinstance(self.occupant, int):
            return WorkerLost(self.occupant, what)
        return RacecarError(f"The {self.occupant} {what}")


class RayCaller:
    def __init__(self) -> None:
        self._seats: dict[int | str, _Seat] = {}
        self._working_folder = os.curdir

    def connect(self, size: int, address: str, folder: str | None) -> None:
        """With a folder, start a private Ray that keeps its files there."""
        host, _, port = address.rpartition(":")
        options: dict[str, Any]
        if folder:
            options = {"num_cpus": size, "num_gpus": 0, "object_store_memory": _STORE_BYTES}
            options |= {"include_dashboard": False, "_temp_dir": folder}
            self._working_folder = str(Path.cwd())
        elif port.isdecimal() and _listens(host.strip("[]"), int(port)):
            options = {"runtime_env": {"env_vars": WORKER_ENVIRONMENT}}  # which a private Ray inherits
        else:
            raise ConnectionError("Nothing listens there.")
        try:
            # Ray puts the current folder first on its workers' path, where it would hide installed packages.
            with chdir(folder or os.curdir), _silenced(), _without_api_server() if folder else nullcontext():
                ray.init(address, logging_level=logging.ERROR, **options)
        except Exception as error:
            raise ConnectionError(" ".join(str(error).split())) from None  # one line, for the message
        nodes = _live_nodes()
        for worker in range(size):
            self._start(worker, nodes)

    def send(self, worker: int, job: bytes) -> None:
        seat = self._seats[worker]
        seat.job, seat.checked = seat.actor.run.remote(job), time.monotonic()

    def receive(self, workers: list[int], timeout: float) -> bytes | None:
        for seat in self._seats.values():
            seat.check()
        busy = {self._seats[worker].job: self._seats[worker] for worker in workers}
        for job in ray.wait(list(busy), timeout=timeout)[0]:
            reply, busy[job].job = busy[job].collect(job), None
            return reply
        return None

    def replace(self, worker: int) -> None:
        ray.kill(self._seats.pop(worker).actor)
        self._start(worker, _live_nodes())

    def host(self, name: str, kind: bytes, beside: int | None) -> None:
        if beside is None:
            here = ray.get_runtime_context().get_node_id()
            node = next(node for node in ray.nodes() if node["NodeID"] == here)
        else:
            node = self._seats[beside].node
        self._seats[name] = _Seat(name, node, _on(node, Host, name=name).remote(kind))

    def call(self, name: str, job: bytes) -> bytes:
        seat, deadline = self._seats[name], time.monotonic() + _CALL_SECONDS
        call = seat.actor.run.remote(job)
        while not ray.wait([call], timeout=_CHECK_SECONDS)[0]:
            seat.check()
            if time.monotonic() > deadline:
                raise seat.lost(f"no answer within {_CALL_SECONDS:g} s")
        return seat.collect(call)

    def _start(self, worker: int, nodes: list[Node]) -> None:
        """An actor reserves no CPU, so a full cluster still takes it. It goes where its share is largest."""
        taken = [seat.node["NodeID"] for key, seat in self._seats.items() if isinstance(key, int)]
        node = max(
            nodes, key=lambda node: node["Resources"].get("CPU", 0) / (taken.count(node["NodeID"]) + 1)
        )
        self._seats[worker] = _Seat(worker, node, _on(node, Actor).remote(worker, self._working_folder))


def _on(node: Node, kind: type, **options: Any) -> Any:
    # Not soft: Ray would ignore that for an actor without CPUs, and choose a node at random.
    placement = NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
    return ray.remote(kind).options(num_cpus=0, scheduling_strategy=placement, **options)


@contextmanager
def _without_api_server() -> Iterator[None]:
    """With the dashboard and usage statistics off, that server still asks the clouds' metadata addresses.

    Ray has no public switch for it, so a version that starts it in some other way is refused.
    """
    refusal = RuntimeError(
        f"Ray {ray.__version__} cannot be kept from asking the clouds' metadata addresses. "
        "Install the version that racecar_rl's extra `ray` names, or leave out --ray."
    )
    if not hasattr(RayNode, "start_api_server"):
        raise refusal
    with mock.patch.object(RayNode, "start_api_server") as start:
        yield
    if not start.called:
        raise refusal


@contextmanager
def _silenced() -> Iterator[None]:
    """Ray's compiled code writes to standard error itself."""
    with os.fdopen(os.dup(2)) as stderr, os.fdopen(os.open(os.devnull, os.O_WRONLY), "w") as nowhere:
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(stderr.fileno(), 2)


def _live_nodes() -> list[Node]:
    """Ray goes on listing a dead node as alive until several health checks have failed."""
    listed = [node for node in ray.nodes() if node["Alive"]]
    return list(filter(_answers, listed)) or listed


def _answers(node: Node) -> bool:
    return _listens(node["NodeManagerAddress"], node["NodeManagerPort"])


def _listens(host: str, port: int) -> bool:
    try:
        with socket.create_connection((host, port), _KNOCK_SECONDS):
            return True
    except (OSError, OverflowError, UnicodeError):
        return False
