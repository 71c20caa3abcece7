"""Workers of which the first is a thread: the data worker that drives the job's own simulator."""

import time
from collections.abc import Collection, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import Any

from racecar_rl.algorithms.model_based.data_worker import DataWorker
from racecar_rl.errors import RacecarError
from racecar_rl.parallel.transport import Job, Reply, Transport, Worker, WorkerError

_GLANCE_SECONDS = 0.02
"""How long to wait on the others before looking at the thread again."""


class ThreadTransport(Transport):
    """Worker k + 1 is worker k of `others`. The thread's errors are raised as they are."""

    def __init__(self, driver: DataWorker, others: Transport) -> None:
        self.size, self._driver, self._others = others.size + 1, driver, others
        self._thread, self._result = ThreadPoolExecutor(1, "data_0"), Future[Any]()

    def send(self, worker: int, job: Job, timeout: float | None) -> None:
        if worker:
            with _renumbering():
                self._others.send(worker - 1, job, timeout)
        else:
            self._result = self._thread.submit(
                job.function, Worker(0, {"worker": self._driver}), *job.arguments
            )

    def receive(self, workers: Collection[int], timeout: float) -> Reply | None:
        deadline, others = time.monotonic() + timeout, [worker - 1 for worker in workers if worker]
        while not (0 in workers and wait([self._result], 0 if others else _GLANCE_SECONDS).done):
            with _renumbering():  # even with none busy, since this is how an idle one's death is noticed
                reply = self._others.receive(others, _GLANCE_SECONDS if others else 0)
            if reply or time.monotonic() > deadline:
                return reply._replace(worker=reply.worker + 1) if reply else None
        return Reply(0, self._result.result())

    def replace(self, worker: int) -> None:
        raise RacecarError("A model-based run ends when it loses a worker.")

    def close(self) -> None:
        self._driver.cancelled.set()
        self._others.close()
        self._thread.shutdown()


@contextmanager
def _renumbering() -> Iterator[None]:
    try:
        yield
    except WorkerError as error:
        raise type(error)(error.worker + 1, error.what) from None
