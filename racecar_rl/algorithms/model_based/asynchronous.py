"""The workers run at once. Each is given its next step the moment that it ends the last."""

from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import Any

from racecar_rl.algorithms.model_based.coordinator import DATA, Coordinator, WorkerId
from racecar_rl.algorithms.model_based.data_worker import DataWorker
from racecar_rl.algorithms.model_based.links import RemoteLink
from racecar_rl.algorithms.model_based.messages import Fitted, Improved, Origin, StepResult
from racecar_rl.algorithms.model_based.options import FEWEST_STEPS
from racecar_rl.algorithms.model_based.thread_transport import ThreadTransport
from racecar_rl.algorithms.model_based.turn import Report, Turn
from racecar_rl.errors import RacecarError
from racecar_rl.parallel.choose import open_transport
from racecar_rl.parallel.pool import Pool
from racecar_rl.parallel.ray_actors import RayActors
from racecar_rl.parallel.transport import Worker, WorkerError
from racecar_rl.sim.choose import open_simulator
from racecar_rl.sim.interface import STEP_HZ
from racecar_rl.store.memory import MemoryStore
from racecar_rl.store.run import Run
from racecar_rl.training.job import TrainingJob
from racecar_rl.training.schedule import Tally

START_TIMEOUT = 600.0
"""Seconds for a worker's first step, which may have kernels to compile."""


class AllAtOnce(Coordinator):
    """On Ray the links are actors, which the workers call themselves. Otherwise they are in this process."""

    _pool: Pool | None = None
    _copies: tuple[Fitted | None, Improved | None] = None, None
    """Of the newest weights, so that a checkpoint can be stored after their servers have gone."""

    def collect(self, policy: object) -> tuple[None, Tally]:
        """Until a data worker returns. Meanwhile the others go on learning."""
        try:
            tally = Tally() if self._pool else self._start()
            while not tally.steps and (self._schedule.remaining or self._granted):
                tally = self._deal()
        except WorkerError as error:
            raise RacecarError(f"Worker {self.workers[error.worker]} {error.what}") from None
        self._copies = super()._newest()
        return None, tally

    def stop(self) -> None:
        if self._pool:
            with suppress(RacecarError):  # the loss of a server may be why the run stops
                self._copies = super()._newest()
            self._pool.close()
        super().stop()

    @property
    def _warm_up_batch(self) -> int:
        """As few as will do, so that the learners work while the warm-up is driven, and not only after it."""
        return FEWEST_STEPS

    def _newest(self) -> tuple[Fitted | None, Improved | None]:
        return self._copies

    def _start(self) -> Tally:
        """One step each, strictly in order, so that every worker has something to work on."""
        job, workers = self._job, self.workers
        driver = DataWorker(job.for_worker(0), self._origin, self._simulator)
        others = open_transport(len(workers) - 1, job.settings.ray)
        self._pool = pool = Pool(ThreadTransport(driver, others), START_TIMEOUT)
        if isinstance(others, RayActors):
            self._open_links(
                lambda name, kind, owner: RemoteLink(
                    others.host(name, kind, workers.index(owner) - 1 if owner else None)
                )
            )
        self._idle = dict(enumerate(workers))
        self._cold = {number for number, worker in self._idle.items() if worker.role == "data"}
        self._carried: dict[int, Turn] = {}
        """The turns under way whose worker cannot reach the links, so that this process pulls and pushes."""
        portable = replace(job, run=Run(MemoryStore("", {})), parent=None, resumed=None)
        first = pool.run_each(_build, [(portable, self._origin, worker) for worker in workers])[-1]
        if first and not self._driven:
            self.policies.push(first)
        self._schedule.tick()
        tallies = []
        for number, worker in enumerate(workers):
            if worker.role != "data" or (worker == DATA and not self._driven):
                self._submit(number, push=True)
                tallies.append(self._receive()[1])
        return tallies[0]

    def _deal(self) -> Tally:
        pool, settings = self._pool, self._job.settings
        assert pool
        longest = (settings.episodes_per_iteration or 1) * settings.episode_steps / STEP_HZ
        timeout = settings.worker_timeout + longest * max(settings.pace or 0, 1)
        for number, worker in list(self._idle.items()):
            if self.has_work(worker):
                pool.timeout = max(timeout, START_TIMEOUT) if number in self._cold else timeout
                self._submit(number)
        number, tally = self._receive()
        self._cold.discard(number)
        return tally

    def _submit(self, number: int, push: bool | None = None) -> None:
        assert self._pool
        worker = self._idle.pop(number)
        turn = self.begin(worker, push)
        if self._job.settings.ray and worker != DATA:
            self._pool.submit(number, _take, turn)
        else:
            self._carried[number] = turn
            self._pool.submit(number, _step, *turn.pull())

    def _receive(self) -> tuple[int, Tally]:
        assert self._pool
        number, answer = self._pool.next_result()
        if isinstance(answer, RacecarError):
            raise answer
        report = self._carried.pop(number).push(answer) if number in self._carried else answer
        worker = self._idle[number] = self.workers[number]
        return number, self.end(worker, report)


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


def _take(worker: Worker, turn: Turn) -> Report | RacecarError:
    """An error that is meant for the user, such as a lost server, travels without its traceback."""
    try:
        return turn.take(worker.state["worker"])
    except RacecarError as error:
        return error
