"""Collects rollouts from rollout workers, wherever those are, and has worker 0 evaluate."""

from abc import abstractmethod
from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack
from typing import Any, Self, cast

import numpy as np

from racecar_rl.console import PEER_TIMEOUT
from racecar_rl.errors import RacecarError
from racecar_rl.evaluation.results import TrainingResult
from racecar_rl.policy.model import Model
from racecar_rl.sim.interface import Simulator
from racecar_rl.state_dict import StateDict, nest, part
from racecar_rl.store.checkpoint import manifest_json, parse_manifest, reading
from racecar_rl.training.evaluator import others_wait
from racecar_rl.training.interface import Collector, Update
from racecar_rl.training.job import TrainingJob
from racecar_rl.training.rollout import Rollout, merged
from racecar_rl.training.rollout_worker import Delivery, RolloutWorker, Task
from racecar_rl.training.schedule import Schedule, Tally
from racecar_rl.video.recorder import Recording

MAX_LAG = 4
"""In an asynchronous run, experience from a checkpoint older than this is dropped. PPO's probability ratio
corrects for the rest, and SAC learns from old experience anyway."""


class WorkerCollector(Collector):
    """A subclass carries the updates to the workers, and their deliveries back. It is a context manager."""

    def __init__(self, job: TrainingJob) -> None:
        self._job = job
        self.schedule = Schedule.of(job)
        saved = job.resumed.state if job.resumed else {}
        self._states = {k: part(f"worker_{k}", saved) for k in range(job.settings.workers)}
        self._collected_states = dict(self._states)
        self._deliveries: list[Delivery] = []
        self._held_back: set[int] = set()
        """The workers that must wait for the next update before they drive again."""
        self._unranked: Update | None = None
        self._to_rank: Update | None = None
        self._spent: Counter[str] | None = None
        self._closing = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: Any) -> None:
        self._closing.__exit__(*error)

    def collect(self, policy: Model) -> tuple[Rollout, Tally]:
        self.start(Update(policy))
        return self.finish()

    def start(self, update: Update) -> None:
        self._newest = update
        self._held_back.clear()
        self._deal()

    def finish(self) -> tuple[Rollout, Tally]:
        while len(self._deliveries) < self._job.settings.workers:
            self._receive()
        rollout = merged([each.rollout for each in sorted(self._deliveries, key=lambda each: each.worker)])
        tally = rollout.tally()._replace(spent=self._spent or {})
        self.schedule.count(tally)
        self._deliveries, self._spent, self._collected_states = [], Counter(), dict(self._states)
        return rollout, tally

    def save(self) -> StateDict:
        """The workers' states, as they were after the last rollout that was collected."""
        states = self._collected_states.items()
        return {key: x for worker, state in states for key, x in nest(f"worker_{worker}", state).items()}

    def rank(self, update: Update) -> None:
        self._unranked = update

    @abstractmethod
    def conclude(self, final: Update) -> TrainingResult | None: ...

    @abstractmethod
    def _deal(self) -> None:
        """Give the newest update to the workers that wait for it."""

    @abstractmethod
    def _receive(self) -> None:
        """Wait a while for a delivery, and `_accept` it."""

    def _update_for(self, worker: int) -> Update:
        """The newest. But worker 0 evaluates, so it drives a stored checkpoint before a newer one."""
        unranked, newest = self._unranked, self._newest
        if worker or newest.finished or not unranked:
            return newest
        if unranked.model.manifest.checkpoint > newest.model.manifest.checkpoint:
            return newest
        self._unranked = None
        return unranked

    def _task_for(self, worker: int) -> Task:
        update = self._update_for(worker)
        if worker:
            return Task(update)
        if others_wait(self._job):  # they drive while it does, and then leave their cores to its evaluation
            return Task(update, then_rank=bool(update.stored_as) and not update.finished)
        task = Task(update, self._to_rank)
        self._to_rank = update if update.stored_as else None
        return task

    def _accept(self, delivery: Delivery) -> None:
        newest = self._newest.model.manifest.checkpoint
        lag = newest - delivery.rollout.checkpoint
        if self._job.settings.sync == "sync" and not self._newest.finished:
            if lag:
                raise RacecarError(f"Experience came from checkpoint {newest - lag}, not {newest}.")
            self._held_back.add(delivery.worker)
        self._states[delivery.worker] = dict(delivery.state)
        if self._spent is not None:  # until the first rollout, the time is start-up
            self._spent.update(delivery.seconds)
        if lag <= MAX_LAG:
            self._deliveries.append(delivery)


class LocalCollector(WorkerCollector):
    """One worker in this process, on the CPU or the GPU. To overlap with learning, it has a thread."""

    def __init__(self, job: TrainingJob, simulator: Simulator, recorder: Recording) -> None:
        super().__init__(job)
        self._simulator = simulator
        self._thread = self._closing.enter_context(ThreadPoolExecutor(1, "rollout_worker"))
        worker = RolloutWorker(job.for_worker(0), simulator, recorder, self._states[0])
        self._worker = self._closing.enter_context(worker)
        self._closing.callback(self._cancel)
        self._under_way: Future[Any] | None = None

    def conclude(self, final: Update) -> TrainingResult | None:
        if self._under_way:
            self._under_way.result(PEER_TIMEOUT)
        if self._to_rank:
            self._worker.rank(self._to_rank)
        return self._worker.conclude(final)

    def _deal(self) -> None:
        if self._job.overlaps and not self._job.settings.profile:  # which sees one thread
            self._under_way = self._thread.submit(self._worker.perform, self._task_for(0))
        else:
            self._accept(cast(Delivery, self._worker.perform(self._task_for(0))))

    def _receive(self) -> None:
        assert self._under_way
        self._accept(self._under_way.result(PEER_TIMEOUT))

    def _cancel(self) -> None:
        """A paused simulator refuses the thread's next step. A reward that hangs is ended with its worker."""
        for _ in range(20):
            if self._under_way and not self._under_way.done():
                self._simulator.pause()
                wait([self._under_way], 0.05)


class Overlapped(Collector):
    """The cars drive the next rollout while the algorithm learns from this one: a fixed lag of one update."""

    def __init__(self, job: TrainingJob, collector: WorkerCollector) -> None:
        self._collector = collector
        self._has_started = False
        self._driving: Model | None = None
        if job.resumed and (saved := part("driving", job.resumed.state)):
            with reading(job.run.store.location, "checkpoint"):
                self._driving = Model(parse_manifest(saved["manifest"].tobytes()), saved["graph"].tobytes())

    def collect(self, policy: Model) -> tuple[Rollout, Tally]:
        if not self._has_started:
            self._collector.start(Update(self._driving or policy))
            self._has_started = True
        collected = self._collector.finish()
        self._driving = policy
        if self._collector.schedule.remaining:
            self._collector.start(Update(policy))
        return collected

    def save(self) -> StateDict:
        """With the model that drives the next rollout."""
        if not (model := self._driving):
            return self._collector.save()
        files = {"manifest": manifest_json(model.manifest).encode(), "graph": model.graph}
        arrays = {name: np.frombuffer(data, np.uint8) for name, data in files.items()}
        return {**self._collector.save(), **nest("driving", arrays)}
