"""Runs the rollout workers on the pool, and replaces those that are lost."""

import time

from racecar_rl.errors import RacecarError
from racecar_rl.parallel.pool import Pool
from racecar_rl.parallel.transport import WorkerLost
from racecar_rl.workers.channel import PEER_TIMEOUT, Update
from racecar_rl.workers.console import log
from racecar_rl.workers.job import TrainingJob
from racecar_rl.workers.outbox import Parcel
from racecar_rl.workers.recorder import Recording
from racecar_rl.workers.remote import Shipment, Task, perform
from racecar_rl.workers.results import TrainingResult
from racecar_rl.workers.training import Trainer

START_SECONDS = 300.0
"""Extra time for a worker's first task, which may compile kernels, and for one that may hold a long test."""
SLOWDOWN = 10
"""A task may also take this many times as long as the slowest so far."""


class Team:
    def __init__(self, job: TrainingJob, trainer: Trainer, pool: Pool, recorder: Recording) -> None:
        self._job, self._trainer, self._pool, self._recorder = job, trainer, pool, recorder
        self._tasks: dict[int, tuple[Task, float]] = {}  # of the busy workers, with when each began
        self._new = set(range(pool.size))
        self._results: dict[int, TrainingResult] = {}
        self._to_evaluate: Update | None = None
        self._slowest, self._replaced = 0.0, 0

    def train(self) -> TrainingResult:
        while len(self._results) < self._pool.size:
            try:
                self._deal()
                if self._trainer.can_learn:
                    self._trainer.learn()
                else:
                    self._take(*self._pool.next_result())
            except WorkerLost as lost:
                self._replace(lost)
        self._recorder.wait()
        return self._results[0]

    def _deal(self) -> None:
        for worker in range(self._pool.size):
            if (
                worker not in self._tasks
                and worker not in self._results
                and (task := self._next_task(worker))
            ):
                self._start(worker, task)

    def _next_task(self, worker: int) -> Task | None:
        trainer = self._trainer
        if worker == 0 and self._to_evaluate:
            update, self._to_evaluate = self._to_evaluate, None
            return Task("evaluate", update)
        if trainer.holds_back(worker):
            return None
        update = trainer.update_for(worker)
        if update.stored_as and not update.finished:
            self._to_evaluate = update
        return Task("finish" if update.finished else "drive", update)

    def _start(self, worker: int, task: Task) -> None:
        settings, shipment = self._job.settings, None
        if worker in self._new:
            shipment = Shipment.of(
                self._job.for_worker(worker), self._trainer.state_of(worker), bool(settings.ray)
            )
        allowed = max(settings.worker_timeout, SLOWDOWN * self._slowest)
        if settings.simulator == "gazebo":  # its tasks take minutes, and each of its steps has a time-out
            allowed = max(allowed, PEER_TIMEOUT)
        self._pool.timeout = allowed + START_SECONDS * bool(shipment or task.verb != "drive")
        self._tasks[worker] = task, time.monotonic()
        self._pool.submit(worker, perform, task, shipment)

    def _take(self, worker: int, parcel: Parcel) -> None:
        task, began = self._tasks.pop(worker)
        if worker not in self._new:
            self._slowest = max(self._slowest, time.monotonic() - began)
        self._new.discard(worker)
        result = parcel.unpack(self._job.run.store, self._recorder)
        if task.verb == "drive":
            self._trainer.accept(result)
        elif task.verb == "finish":
            self._results[worker] = result

    def _replace(self, lost: WorkerLost) -> None:
        """The new worker goes on from the old one's last delivery, and does its task again."""
        self._replaced += 1
        if self._replaced > (limit := self._job.settings.worker_restarts):
            raise RacecarError(f"{lost} Workers have already been replaced {limit} times. --resume goes on.")
        log.warning("%s Replacing it (%d of at most %d).", lost, self._replaced, limit)
        self._job = self._job.with_local_code()  # the user's reward may have been edited since the start
        self._pool.replace(lost.worker)
        self._new.add(lost.worker)
        if lost.worker in self._tasks:
            try:
                self._start(lost.worker, self._tasks[lost.worker][0])
            except WorkerLost as again:
                self._replace(again)
