"""A rollout worker on the pool: in another process, or on another machine.

It touches none of the trainer's files. What it needs is shipped to it, and what it writes or films comes back
with each result.
"""

import tempfile
import time
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from racecar_rl.errors import RacecarError
from racecar_rl.parallel.transport import Worker
from racecar_rl.settings.text import is_file
from racecar_rl.sim.choose import open_simulator
from racecar_rl.sim.saved import Saved
from racecar_rl.store.run import RANKING, Run
from racecar_rl.store.training_log import resumption_keys
from racecar_rl.workers.channel import Update
from racecar_rl.workers.job import TrainingJob
from racecar_rl.workers.outbox import Outbox, Parcel
from racecar_rl.workers.rollout import RolloutWorker
from racecar_rl.workers.timing import profiled

MAX_SHIPPED_FILE = 2**20


@dataclass(frozen=True)
class Shipment:
    """All that a new worker needs."""

    job: TrainingJob
    outbox: Outbox
    state: Saved
    reward_files: dict[str, bytes]
    """For another machine: the reward's file, and the Python files beside it."""

    @classmethod
    def of(cls, job: TrainingJob, state: Saved, far: bool) -> "Shipment":
        store, reward = job.run.store, Path(job.settings.reward)
        keys = resumption_keys(store, job.files, job.episodes_per_trace)
        if job.worker == 0:
            keys += [RANKING, f"model/{job.run.choose('best')}"]
        outbox = Outbox(store.location, {key: data for key in keys if (data := store.get(key)) is not None})
        files = [reward, *reward.parent.glob("*.py")] if far and is_file(reward) else []
        sources = {
            f.name: f.read_bytes() for f in files if is_file(f) and f.stat().st_size <= MAX_SHIPPED_FILE
        }
        return cls(replace(job, run=Run(outbox.store), parent=None, resumed=None), outbox, state, sources)


class Task(NamedTuple):
    verb: str
    """drive, evaluate or finish."""
    update: Update
    spare_seconds: float = 0.0
    """For how long an evaluation would hold nothing up."""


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
            deadline = time.monotonic() + task.spare_seconds
            return worker.evaluate(task.update, lambda: time.monotonic() < deadline)
        return worker.finish(task.update)

    def _start(self) -> RolloutWorker:
        job, enter = self._shipment.job, self._open.enter_context
        if self._shipment.reward_files:
            folder = Path(enter(tempfile.TemporaryDirectory(prefix="racecar_rl-")))
            for name, source in self._shipment.reward_files.items():
                (folder / name).write_bytes(source)
            moved = {"reward": str(folder / Path(job.settings.reward).name)}
            job = replace(job, settings=job.settings.model_copy(update=moved))
        enter(profiled(job, f"rollout_worker_{job.worker}"))
        simulator = enter(open_simulator(job.settings.simulator))
        return enter(RolloutWorker(job, simulator, self._shipment.outbox, self._shipment.state))
