"""All that a model-based run stores, but for the workers' own logs."""

import numpy as np

from racecar_rl.learn.model_based.buffer import Transitions, joined
from racecar_rl.learn.segment import Segment
from racecar_rl.policy.model import Model
from racecar_rl.race.laps import Lap
from racecar_rl.race.state import join
from racecar_rl.race.status import INCIDENTS
from racecar_rl.sim.saved import nest, part
from racecar_rl.workers.job import TrainingJob
from racecar_rl.workers.logbook import Logbook
from racecar_rl.workers.model_based.manifest import manifest_of
from racecar_rl.workers.model_based.messages import Collection, Origin, whole_episodes
from racecar_rl.workers.progress import Progress

FIGURES = ("validation_loss", "imagined_return", "kl_after")


class Record(Logbook):
    def __init__(self, job: TrainingJob) -> None:
        super().__init__(job)
        self.data: list[Transitions] = []
        """The newest real steps, as one batch, once there are any."""
        self.origin = Origin.saved_in(job.parent.state if job.parent else {})
        if job.resumed:
            self.origin = Origin.saved_in(job.resumed.state, self.schedule.episodes)
            self.data = [Transitions(**part("data", job.resumed.state))]
        self.progress = Progress(job.run.store, self.schedule)
        self.figures = dict.fromkeys(FIGURES[:1] if job.settings.algorithm == "mpc" else FIGURES, np.nan)

    def add(self, collection: Collection) -> None:
        self.data = [joined([*self.data, collection.transitions], self._job.settings.buffer_size)]
        whole = whole_episodes(collection.laps)
        for lap in whole:
            self.traces.add_episode(lap)
        segment = _segment(collection.laps)
        self.schedule.count(segment, self.seconds)
        self.schedule.episodes += len(collection.laps) - len(whole)  # each used up an episode's number
        self.progress.add(segment, dict(self.figures))
        self.progress.flush()

    def save(self, learned: Origin, model: Model | None = None) -> None:
        """A checkpoint from which the run can go on. It drives with what was learned, or with `model`."""
        with self.progress.stopwatch("saving"):
            state = nest("data", self.data[0]._asdict()) | dict(learned.save())
            self.store(model or self._model(learned), state)
            if self._job.settings.snapshots == "last":
                self._job.run.drop_old()

    def _model(self, learned: Origin) -> Model:
        manifest, policy = manifest_of(self._job), learned.policy
        if manifest.kind == "mpc":
            assert learned.ensemble
            return Model(manifest, learned.ensemble)
        assert policy
        return Model(manifest.model_copy(update={"deviation": policy.deviation}), policy.graph)


def _segment(laps: list[Lap]) -> Segment:
    """Only what the schedule and the progress log read. Every step counts, even the one spent on the grid."""
    rows, nothing = join([lap.rows for lap in laps])[:, None], np.zeros(0)
    whole = whole_episodes(laps)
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
        progress=np.array([lap.progress for lap in whole]),
        seconds=np.array([lap.seconds for lap in whole]),
        returns=np.array([lap.reward for lap in whole]),
    )
