"""A model-based run's limits, and all that it stores but the workers' own logs."""

import time

import numpy as np

from racecar_rl.learn.model_based.buffer import Transitions, joined
from racecar_rl.learn.schedule import Limits, Schedule
from racecar_rl.learn.segment import Segment
from racecar_rl.policy.model import Model
from racecar_rl.race.laps import Lap
from racecar_rl.race.state import join
from racecar_rl.race.status import INCIDENTS
from racecar_rl.sim.saved import nest, part
from racecar_rl.store.checkpoint import Checkpoint
from racecar_rl.store.run import KEPT
from racecar_rl.store.training_log import TrainingLog, WorkerFiles
from racecar_rl.workers.job import TrainingJob
from racecar_rl.workers.model_based.messages import Collection, Origin, manifest_of
from racecar_rl.workers.progress import Progress

WINDOW = 200
"""The steps over which these learners can be expected to improve visibly."""
FILMS = 4
FIGURES = ("validation_loss", "imagined_return", "kl_after")


class Record:
    def __init__(self, job: TrainingJob) -> None:
        self._job, settings, store = job, job.settings, job.run.store
        limits = Limits(settings.seconds, settings.steps, settings.max_episodes)
        self.schedule = Schedule(limits, settings.discount_factor, WINDOW)
        self.data: list[Transitions] = []
        """The newest real steps, as one batch, once there are any."""
        self.origin, self.number = Origin.saved_in(job.parent.state if job.parent else {}), 0
        if job.resumed:
            state = job.resumed.state
            self.schedule.restore(part("schedule", state))
            self.origin = Origin.saved_in(state, self.schedule.episodes)
            self.data, self.number = (
                [Transitions(**part("data", state))],
                job.resumed.model.manifest.checkpoint,
            )
        self.traces = TrainingLog(
            store, WorkerFiles(), job.tracks, job.episodes_per_trace, "progress", thin=True
        )
        self.progress = Progress(store, self.schedule)
        self.figures = dict.fromkeys(FIGURES[:1] if settings.algorithm == "mpc" else FIGURES, np.nan)
        self._history: list[tuple[float, Model]] = []
        self.start_clock()

    def start_clock(self) -> None:
        self._clock_zero = time.monotonic() - self.schedule.seconds

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._clock_zero

    def add(self, collection: Collection) -> None:
        self.data = [joined([*self.data, collection.transitions], self._job.settings.buffer_size)]
        for lap in collection.laps:
            self.traces.add_episode(lap)
        segment = _segment(collection.laps)
        self.schedule.count(segment, self.seconds)
        self.progress.add(segment, dict(self.figures))
        self.progress.flush()

    def model(self, learned: Origin) -> Model:
        """The next checkpoint's."""
        numbers = {"checkpoint": self.number + 1, "steps": self.schedule.steps}
        manifest = manifest_of(self._job).model_copy(update=numbers)
        if manifest.kind == "mpc":
            assert learned.ensemble
            return Model(manifest, learned.ensemble)
        assert learned.policy
        return Model(
            manifest.model_copy(update={"deviation": learned.policy.deviation}), learned.policy.graph
        )

    def store(self, model: Model, learned: Origin) -> str:
        """A checkpoint from which the run can go on. Returns its name."""
        run, self.number = self._job.run, model.manifest.checkpoint
        with self.progress.stopwatch("saving"):
            state = nest("schedule", self.schedule.save()) | nest("data", self.data[0]._asdict())
            name = run.save(Checkpoint(model, state | dict(learned.save())))
            if self._job.settings.snapshots == "last":
                for old in list(run.checkpoints().values())[:-KEPT]:
                    run.store.delete(f"model/{old}")
            self.traces.flush()
        if self._job.settings.video:
            self._history.append((self.seconds, model))
        return name

    def to_film(self) -> list[Model]:
        """With `video`: the stored models nearest to evenly spaced times, before the last."""
        if not (earlier := self._history[:-1]):
            return []
        times = np.array([seconds for seconds, _ in earlier])
        wanted = np.linspace(times[0], self._history[-1][0], FILMS, endpoint=False)
        return [earlier[k][1] for k in np.unique(np.abs(times - wanted[:, None]).argmin(axis=1))]


def _segment(laps: list[Lap]) -> Segment:
    """Only what the schedule and the progress log read. Every step counts, even the one spent on the grid."""
    rows, nothing = join([lap.rows for lap in laps])[:, None], np.zeros(0)
    incident = np.isin(rows["status"], INCIDENTS)
    return Segment(
        checkpoint=0,
        inputs={},
        next_inputs={},
        features=nothing,
        actions=nothing,
        log_probabilities=nothing,
        rewards=rows["reward"],
        valid=np.ones(rows.shape, bool),
        terminated=incident,
        truncated=rows["last"] & ~incident,
        progress=np.array([lap.progress for lap in laps]),
        seconds=np.array([lap.seconds for lap in laps]),
    )
