"""Evaluation inside training: every stored checkpoint drives trials in worlds of its own."""

from dataclasses import replace

from racecar_rl.policy.kinds import policy_of
from racecar_rl.policy.model import Model
from racecar_rl.settings.evaluation import PenaltyOptions
from racecar_rl.store.training_log import TrainingLog
from racecar_rl.video.frame import VIEWS, Film
from racecar_rl.workers.channel import Update
from racecar_rl.workers.filming import TITLES, frames_of
from racecar_rl.workers.job import TrainingJob
from racecar_rl.workers.recorder import Clip, Recording
from racecar_rl.workers.results import TrainingResult
from racecar_rl.workers.selection import Candidate, Selection

MOST_SHARE = 0.25
"""Where every update is stored, checkpoints go unevaluated to keep trials within this share of the steps."""
SECONDS_PER_FRAME = 0.25
"""Training time that must pass for each frame filmed, which keeps rendering to a small share of it."""


class Assessor:
    def __init__(self, job: TrainingJob, selection: Selection, log: TrainingLog, recorder: Recording) -> None:
        self._job = job
        self._log = log
        self._recorder = recorder
        self._selection = selection
        self._next_film = 0.0
        self._next_evaluation = 0.0
        # A quota evaluates every checkpoint, as DeepRacer does, unless its many tracks make that too long.
        many_tracks = selection.cadence.courses > job.settings.min_eval_trials
        self._may_skip = many_tracks if job.quota else selection.serial

    def warm_up(self, model: Model) -> None:
        """Compile the kernels that evaluation needs."""
        self._selection.drive(model, 1, self._selection.cheap_reward)

    def assess(self, update: Update) -> None:
        manifest = update.model.manifest
        if self._may_skip and manifest.steps < self._next_evaluation:
            return
        trials = self._selection.cadence.trials(manifest.steps)
        self._selection.rank(self._evaluate(update, trials))
        if self._job.settings.video and manifest.checkpoint and update.seconds >= self._next_film:
            frames = self.film(update.model, f"Training, checkpoint {manifest.checkpoint}")[1]
            self._next_film = update.seconds + frames * SECONDS_PER_FRAME

    def conclude(self, final: Update) -> TrainingResult:
        """The last checkpoint meets the best so far in the long test."""
        settings = self._job.settings
        trials = self._selection.cadence.fewest_trials
        test = self._selection.test(self._evaluate(final, trials))
        video = self.film(self._selection.best.model)[0] if settings.final_video else None
        self._recorder.wait()
        return TrainingResult(
            run=self._job.run.store.location,
            race_type=settings.race_type,
            seconds=final.seconds,
            steps=final.model.manifest.steps,
            checkpoint=test.checkpoint,
            evaluation=test.summary,
            video=video,
        )

    def film(self, model: Model, title: str = "") -> tuple[str, int]:
        """Have one lap recorded. Returns where its video will be, and its number of frames."""
        job, store = self._job, self._job.run.store
        rules = replace(job.rules, start_offset=0.0, penalties=PenaltyOptions(resets=2), transfer=False)
        trials = self._selection.play(policy_of(model), rules, self._selection.cheap_reward, 1, filmed=True)
        track = job.tracks[0].reversed() if rules.reverse else job.tracks[0]
        name = (job.settings.name or "racecar").rpartition("/")[2]
        film = Film(track, title or TITLES[job.settings.race_type], 1, (name,), ("Red",), rules.shapes)
        clip = Clip(film, (store.location,), max(model.manifest.checkpoint, 1))  # 0 is an evaluation's number
        self._recorder.record(clip, frames_of(trials))
        return store.where(clip.key(VIEWS[0])), len(trials[0].rows)

    def _evaluate(self, update: Update, trials: int) -> Candidate:
        candidate = self._selection.evaluate(update.stored_as, update.model, trials)
        laps = candidate.laps
        self._log.add_evaluation(laps)
        self._next_evaluation = update.model.manifest.steps + sum(lap.steps for lap in laps) / MOST_SHARE
        return candidate
