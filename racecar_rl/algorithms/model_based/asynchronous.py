"""The workers run at once. Each is given its next step the moment that it ends the last."""

import time
from collections.abc import Collection, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

from racecar_rl.algorithms.model_based.coordinator import DATA, Coordinator, WorkerId
from racecar_rl.algorithms.model_based.data_worker import DataWorker
from racecar_rl.algorithms.model_based.messages import Improved, Origin, StepResult
from racecar_rl.errors import RacecarError
from racecar_rl.parallel.choose import open_transport
from racecar_rl.parallel.pool import Pool
from racecar_rl.parallel.transport import Job, Reply, Transport, Worker, WorkerError
from racecar_rl.sim.choose import open_simulator
from racecar_rl.sim.interface import STEP_HZ
from racecar_rl.store.memory import MemoryStore
from racecar_rl.store.run import Run
from racecar_rl.training.job import TrainingJob
from racecar_rl.training.schedule import Tally

START_TIMEOUT = 600.0
"""Seconds for a worker's first step, which may have kernels to compile."""


_GLANCE_SECONDS = 0.02
"""How long to wait on the others before looking at the thread again."""


class AllAtOnce(Coordinator):
    _pool: Pool | None = None

    def collect(self, policy: object) -> tuple[None, Tally]:
        """Until a data worker returns. Meanwhile the others go on learning."""
        try:
            tally = Tally() if self._pool else self._warm_up()
            while not tally.steps and (self._schedule.remaining or self._granted):
                tally = self._deal()
        except WorkerError as error:
            raise RacecarError(f"Worker {self.workers[error.worker]} {error.what}") from None
        return None, tally

    def stop(self) -> None:
        if self._pool:
            self._pool.close()
        super().stop()

    def _warm_up(self) -> Tally:
        """One step each, strictly in order, so that every worker has something to work on."""
        job, workers = self._job, self.workers
        driver = DataWorker(job.for_worker(0), self._origin, self._simulator)
        transport = ThreadTransport(driver, open_transport(len(workers) - 1, job.settings.ray))
        self._pool = pool = Pool(transport, START_TIMEOUT)
        self._idle = dict(enumerate(workers))
        self._cold = {number for number, worker in self._idle.items() if worker.role == "data"}
        portable = replace(job, run=Run(MemoryStore("", {})), parent=None, resumed=None)
        first = pool.run_each(_build, [(portable, self._origin, worker) for worker in workers])[-1]
        if first and not self._driven:
            self.policies.push(first)
        self._schedule.tick()
        tallies = []
        for number, worker in enumerate(workers):
            if worker.role != "data" or (worker == DATA and not self._driven):
                pool.submit(number, _step, *self.begin(worker, push=True))
                tallies.append(self.end(worker, pool.next_result()[1]))
        return tallies[0]

    def _deal(self) -> Tally:
        pool, settings = self._pool, self._job.settings
        assert pool
        longest = (settings.episodes_per_iteration or 1) * settings.episode_steps / STEP_HZ
        timeout = settings.worker_timeout + longest * max(settings.pace or 0, 1)
        for number, worker in list(self._idle.items()):
            if self.has_work(worker):
                pool.timeout = max(timeout, START_TIMEOUT) if number in self._cold else timeout
                pool.submit(number, _step, *self.begin(self._idle.pop(number)))
        number, output = pool.next_result()
        self._cold.discard(number)
        self._idle[number] = self.workers[number]
        return self.end(self.workers[number], output)


def _build(worker: Worker, job: TrainingJob, origin: Origin, identity: WorkerId) -> Improved | None:
    """A policy worker answers with its first policy."""
    if identity.role != "data":
        from racecar_rl.algorithms.model_based.learning_workers import (
            ModelWorker,  # imports PyTorch
            PolicyWorker,  # imports PyTorch
        )

        learner = ModelWorker if identity.role == "model" else PolicyWorker
        worker.state["worker"] = learner(job, origin, identity.number)
    elif identity != DATA:
        opened = worker.state["opened"] = ExitStack()  # ends with the worker's process
        simulator = opened.enter_context(open_simulator(job.settings.simulator))
        worker.state["worker"] = DataWorker(job.for_worker(identity.number), origin, simulator)
    return worker.state["worker"].policy() if identity.role == "policy" else None


def _step(worker: Worker, *arguments: Any) -> StepResult:
    return worker.state["worker"].step(*arguments)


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
