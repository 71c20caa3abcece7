"""The clock, limits, traces and checkpoints of a model-based or GCG run, and how such a run ends."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from racecar_rl.learn.schedule import Limits, Schedule
from racecar_rl.policy.model import Model
from racecar_rl.race.rewards.builtin import BuiltinReward
from racecar_rl.sim.interface import Simulator
from racecar_rl.sim.saved import Saved, nest, part
from racecar_rl.store.checkpoint import Checkpoint
from racecar_rl.store.run import FINISHED, READY
from racecar_rl.store.training_log import TrainingLog, WorkerFiles
from racecar_rl.workers.assessment import Assessor
from racecar_rl.workers.channel import Update
from racecar_rl.workers.console import say_stopped
from racecar_rl.workers.job import TrainingJob
from racecar_rl.workers.recorder import Recording
from racecar_rl.workers.results import TrainingResult
from racecar_rl.workers.selection import Selection

WINDOW = 200
"""The steps over which these learners can be expected to improve visibly."""
FILMS = 4


class Logbook:
    latest: Model
    stored_as = ""
    """The latest model's name. It is empty until one has been stored."""

    def __init__(self, job: TrainingJob) -> None:
        self._job, settings = job, job.settings
        limits = Limits(settings.seconds, settings.steps, settings.max_episodes)
        self.schedule, self._number = Schedule(limits, settings.discount_factor, WINDOW), 0
        if job.resumed:
            self.schedule.restore(part("schedule", job.resumed.state))
            self._number = job.resumed.model.manifest.checkpoint
        self.traces = TrainingLog(
            job.run.store, WorkerFiles(), job.tracks, job.episodes_per_trace, "progress", thin=True
        )
        self._history: list[tuple[float, Model]] = []
        self.start_clock()

    def start_clock(self) -> None:
        """Once start-up is over. The clock goes on from the schedule's time."""
        self._clock_zero = time.monotonic() - self.schedule.seconds

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._clock_zero

    def tick(self) -> None:
        self.schedule.seconds = self.seconds

    def store(self, model: Model, state: Saved) -> None:
        """As the next checkpoint. `state` is what resuming needs, beside the schedule."""
        numbers = {"checkpoint": self._number + 1, "steps": self.schedule.steps}
        model = model._replace(manifest=model.manifest.model_copy(update=numbers))
        name = self._job.run.put(Checkpoint(model, nest("schedule", self.schedule.save()) | dict(state)))
        self.latest, self.stored_as, self._number = model, name, self._number + 1
        self.traces.flush()
        if self._job.settings.video:
            self._history.append((self.seconds, model))

    @contextmanager
    def saving_if_stopped(self, save: Callable[[], None]) -> Iterator[None]:
        """By Ctrl-C or by any error."""
        try:
            yield
        except BaseException:
            save()
            if self.stored_as:
                say_stopped(self._job.run.store.location, self.stored_as)
            raise

    def select(self, simulator: Simulator, reward: str = "progress") -> Selection:
        """The run's choice of its best model, under a built-in reward."""
        return Selection(self._job, simulator, BuiltinReward(reward, self._job.tracks), self.traces)

    def conclude(self, selection: Selection, recorder: Recording) -> TrainingResult:
        """Mark the run finished, and test its latest model against the best so far."""
        job = self._job
        for flag in (READY, FINISHED):
            job.run.flag(flag)
        assessor = Assessor(job, selection, self.traces, recorder)
        for earlier in self._to_film():
            assessor.film(earlier, f"Training, {earlier.manifest.steps:,} steps")
        result = assessor.conclude(Update(self.latest, self.stored_as, True, self.schedule.seconds))
        self.traces.flush()
        return result

    def _to_film(self) -> list[Model]:
        """With `video`: the stored models nearest to evenly spaced times, before the last."""
        if not (earlier := self._history[:-1]):
            return []
        times = np.array([seconds for seconds, _ in earlier])
        wanted = np.linspace(times[0], self._history[-1][0], FILMS, endpoint=False)
        return [earlier[k][1] for k in np.unique(np.abs(times - wanted[:, None]).argmin(axis=1))]
