"""A rollout worker on the pool: in another process, or on another machine.

It touches none of the trainer's files. What it needs is shipped to it, and what it writes or films comes back
with each result.
"""

import tempfile
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from racecar_rl.errors import RacecarError
from racecar_rl.parallel.transport import Worker
from racecar_rl.sim.choose import open_simulator
from racecar_rl.sim.saved import Saved
from racecar_rl.store.code import CodeFiles, stored_code
from racecar_rl.store.run import BEST_MODEL_TEST, RANKING, Run
from racecar_rl.store.training_log import resumption_keys
from racecar_rl.workers.channel import Update
from racecar_rl.workers.job import TrainingJob
from racecar_rl.workers.outbox import Outbox, Parcel
from racecar_rl.workers.rollout import RolloutWorker
from racecar_rl.workers.timing import profiled


@dataclass(frozen=True)
class Shipment:
    """All that a new worker needs."""

    job: TrainingJob
    outbox: Outbox
    state: Saved
    reward: CodeFiles | None
    """For another machine: the run's copy of a reward file, with the files that it uses."""

    @classmethod
    def of(cls, job: TrainingJob, state: Saved, far: bool) -> "Shipment":
        store = job.run.store
        reward = stored_code(job.run, "reward") if far else None
        keys = resumption_keys(store, job.files, job.episodes_per_trace)
        if job.worker == 0:
            keys += [RANKING, BEST_MODEL_TEST, *(f"model/{name}" for name in job.run.possible_best())]
        outbox = Outbox(store.location, {key: data for key in keys if (data := store.get(key)) is not None})
        return cls(replace(job, run=Run(outbox.store), parent=None, resumed=None), outbox, state, reward)


class Task(NamedTuple):
    verb: str
    """drive, evaluate or finish."""
    update: Update


def perform(worker: Worker, task: Task, shipment: Shipment | None) -> Parcel:
    """The pool's job. A worker's first comes with its shipment."""
    if shipment:
        worker.state["rollout"] = _Session(shipment)
    return worker.state["rollout"].perform(task)


class _Session:
    def __init__(self, shipment: Shipment) -> None:
        self._shipment, self._open = shipment, ExitStack()
        self._worker: RolloutWorker | None = None

    def perform(self, task: Task) -> Parcel:
        try:
            with ExitStack() as closing:
                closing.push(self._open)
                result = self._do(task)
                if task.verb != "finish":
                    closing.pop_all()
        except RacecarError as error:
            result = error
        return self._shipment.outbox.pack(result)

    def _do(self, task: Task) -> Any:
        worker = self._worker = self._worker or self._start()
        if task.verb == "drive":
            return worker.drive(task.update.model)
        if task.verb == "evaluate":
            return worker.evaluate(task.update)
        return worker.finish(task.update)

    def _start(self) -> RolloutWorker:
        job, enter = self._shipment.job, self._open.enter_context
        if self._shipment.reward:
            folder = Path(enter(tempfile.TemporaryDirectory(prefix="racecar_rl-")))
            moved = {"reward": str(self._shipment.reward.write_to(folder))}
            job = replace(job, settings=job.settings.model_copy(update=moved))
        enter(profiled(job, f"rollout_worker_{job.worker}"))
        simulator = enter(open_simulator(job.settings.simulator))
        return enter(RolloutWorker(job, simulator, self._shipment.outbox, self._shipment.state))
