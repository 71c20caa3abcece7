"""Rollout workers in other processes, or on other machines. One that is lost is replaced.

A worker touches none of the trainer's files. What it needs is shipped to it, and what it writes or films
comes back with each result.
"""

import time
from contextlib import ExitStack
from dataclasses import dataclass, replace

from racecar_rl.cache import scratch_folder
from racecar_rl.console import PEER_TIMEOUT, log
from racecar_rl.errors import RacecarError
from racecar_rl.evaluation.outbox import Outbox, Parcel
from racecar_rl.evaluation.results import TrainingResult
from racecar_rl.parallel.choose import open_transport
from racecar_rl.parallel.pool import Pool
from racecar_rl.parallel.transport import Worker, WorkerLost
from racecar_rl.sim.choose import open_simulator
from racecar_rl.state_dict import StateDict
from racecar_rl.store.code import CodeFiles, stored_code
from racecar_rl.store.run import BEST_MODEL_TEST, RANKING, Run
from racecar_rl.store.training_log import resumption_keys
from racecar_rl.training.collector import WorkerCollector
from racecar_rl.training.interface import Update
from racecar_rl.training.job import TrainingJob
from racecar_rl.training.logger import profiled
from racecar_rl.training.rollout_worker import RolloutWorker, Task
from racecar_rl.video.recorder import Recording

START_SECONDS = 300.0
"""Extra time for a worker's first task, which may compile kernels, and for one that may hold a long test."""
SLOWDOWN = 10
"""A task may also take this many times as long as the slowest so far."""


class PoolCollector(WorkerCollector):
    def __init__(self, job: TrainingJob, recorder: Recording) -> None:
        super().__init__(job)
        self._recorder = recorder
        self._pool = self._closing.enter_context(Pool(open_transport(job.settings.workers, job.settings.ray)))
        self._tasks: dict[int, tuple[Task, float]] = {}  # of the busy workers, with when each began
        self._new = set(range(self._pool.size))
        self._results: dict[int, TrainingResult | None] = {}
        self._slowest = 0.0
        self._replaced = 0

    def conclude(self, final: Update) -> TrainingResult | None:
        self.start(final)
        while len(self._results) < self._pool.size:
            self._receive()
        self._recorder.wait()
        return self._results[0]

    def _deal(self) -> None:
        for worker in range(self._pool.size):
            if worker not in (*self._tasks, *self._results, *self._held_back):
                self._submit(worker, self._task_for(worker))

    def _submit(self, worker: int, task: Task) -> None:
        settings, shipment = self._job.settings, None
        if worker in self._new:
            shipment = Shipment.of(self._job.for_worker(worker), self._states[worker], bool(settings.ray))
        allowed = max(settings.worker_timeout, SLOWDOWN * self._slowest)
        if settings.simulator == "gazebo":  # its tasks take minutes, and each of its steps has a time-out
            allowed = max(allowed, PEER_TIMEOUT)
        may_test = task.to_rank or task.then_rank or task.update.finished
        self._pool.timeout = allowed + START_SECONDS * bool(shipment or may_test)
        self._tasks[worker] = task, time.monotonic()
        try:
            self._pool.submit(worker, _perform, task, shipment)
        except WorkerLost as lost:
            self._replace(lost)

    def _receive(self) -> None:
        try:
            worker, parcel = self._pool.next_result()
        except WorkerLost as lost:
            return self._replace(lost)
        task, began = self._tasks.pop(worker)
        if worker not in self._new:
            self._slowest = max(self._slowest, time.monotonic() - began)
        self._new.discard(worker)
        result = parcel.unpack(self._job.run.store, self._recorder)
        if task.update.finished:
            self._results[worker] = result
        else:
            self._accept(result)
        self._deal()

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
            self._submit(lost.worker, self._tasks[lost.worker][0])


@dataclass(frozen=True)
class Shipment:
    """All that a new worker needs."""

    job: TrainingJob
    outbox: Outbox
    state: StateDict
    reward: CodeFiles | None
    """For another machine: the run's copy of a reward file, with the files that it uses."""

    @classmethod
    def of(cls, job: TrainingJob, state: StateDict, far: bool) -> "Shipment":
        store = job.run.store
        reward = stored_code(job.run, "reward") if far else None
        keys = resumption_keys(store, job.files, job.episodes_per_trace)
        if job.worker == 0:
            keys += [RANKING, BEST_MODEL_TEST, *(f"model/{name}" for name in job.run.possible_best())]
        outbox = Outbox(store.location, {key: data for key in keys if (data := store.get(key)) is not None})
        return cls(replace(job, run=Run(outbox.store), parent=None, resumed=None), outbox, state, reward)


def _perform(worker: Worker, task: Task, shipment: Shipment | None) -> Parcel:
    """The pool's job. A worker's first comes with its shipment, and its last, or an error, closes it."""
    state = worker.state
    if shipment:
        state.update(outbox=shipment.outbox, opened=ExitStack())
    result: object
    try:
        with ExitStack() as closing:
            closing.push(state["opened"])
            if shipment:
                state["worker"] = _unpack(shipment, state["opened"])
            result = state["worker"].perform(task)
            if not task.update.finished:
                closing.pop_all()
    except RacecarError as error:
        result = error
    return state["outbox"].pack(result)


def _unpack(shipment: Shipment, opened: ExitStack) -> RolloutWorker:
    job = shipment.job
    if shipment.reward:
        folder = opened.enter_context(scratch_folder()) / "reward"
        moved = {"reward": str(shipment.reward.write_to(folder))}
        job = replace(job, settings=job.settings.model_copy(update=moved))
    opened.enter_context(profiled(job, f"rollout_worker_{job.worker}"))
    simulator = opened.enter_context(open_simulator(job.settings.simulator))
    return opened.enter_context(RolloutWorker(job, simulator, shipment.outbox, shipment.state))
