"""How workers are started and spoken to."""

import pickle
import traceback
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import cloudpickle

from racecar_rl.errors import RacecarError

_MATHS_LIBRARIES = ("OMP", "OPENBLAS", "MKL", "NUMEXPR", "NUMBA")
WORKER_ENVIRONMENT = {
    **{f"{library}_NUM_THREADS": "1" for library in _MATHS_LIBRARIES},
    "VECLIB_MAXIMUM_THREADS": "1",
    "CUDA_VISIBLE_DEVICES": "",
    "PYTHONHASHSEED": "0",  # a set of strings has one order in every worker
}


@dataclass
class Worker:
    """The first argument of every job."""

    id: int
    state: dict[str, Any] = field(default_factory=dict)
    """Private to this worker, and kept between jobs."""


class Job(NamedTuple):
    function: Callable[..., Any]
    arguments: tuple[Any, ...]


class Reply(NamedTuple):
    worker: int
    result: Any = None
    traceback: str = ""
    """Empty unless the job raised."""


def encode(message: Job | Reply) -> bytes:
    """Lambdas, and whatever __main__ defines, travel by value. The worker imports everything else."""
    return cloudpickle.dumps(message, pickle.HIGHEST_PROTOCOL)


def answer(worker: Worker, job: bytes) -> bytes:
    """Run an encoded job. One that cannot be decoded, or whose result cannot be encoded, has failed too."""
    try:
        function, arguments = pickle.loads(job)
        return encode(Reply(worker.id, function(worker, *arguments)))
    except Exception:
        return encode(Reply(worker.id, traceback=traceback.format_exc()))


class WorkerError(RacecarError):
    def __init__(self, worker: int, what: str) -> None:
        super().__init__(f"Worker {worker} {what}")
        self.worker, self.what = worker, what

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.worker, self.what)


class JobFailed(WorkerError):
    """A job raised an exception. Its worker is ready for the next."""


class WorkerLost(WorkerError):
    """A worker died or stopped answering, and its state is gone."""


class Transport(ABC):
    """Workers 0 to size - 1, which start with the transport. Each has at most one job at a time."""

    size: int
    shares_memory = False
    """Whether the workers are processes that can map the caller's memory."""

    @abstractmethod
    def send(self, worker: int, job: Job, timeout: float | None) -> None:
        """Hand a job to an idle worker. Raises WorkerLost."""

    @abstractmethod
    def receive(self, workers: Collection[int], timeout: float) -> Reply | None:
        """A reply from any of these busy workers, or None if none comes in time. Raises WorkerLost."""

    @abstractmethod
    def replace(self, worker: int) -> None:
        """End a worker, busy or not, and start an idle one with its id and no state."""

    @abstractmethod
    def close(self) -> None:
        """End every worker, busy or not. Harmless twice."""


class Inline(Transport):
    """One worker in the caller's own thread. Nothing is copied, and no job can be timed out."""

    size = 1

    def __init__(self) -> None:
        self._worker, self._reply = Worker(0), Reply(0)

    def send(self, worker: int, job: Job, timeout: float | None) -> None:
        try:
            self._reply = Reply(worker, job.function(self._worker, *job.arguments))
        except Exception:
            self._reply = Reply(worker, traceback=traceback.format_exc())

    def receive(self, workers: Collection[int], timeout: float) -> Reply:
        return self._reply

    def replace(self, worker: int) -> None:
        self.close()

    def close(self) -> None:
        self._worker.state.clear()
