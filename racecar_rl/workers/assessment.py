"""Evaluation inside training: every stored checkpoint drives trials in worlds of its own."""

from collections.abc import Callable
from dataclasses import replace
from statistics import fmean

from racecar_rl.policy.interface import Policy
from racecar_rl.policy.kinds import policy_of
from racecar_rl.policy.model import Model
from racecar_rl.race.env import RaceEnv
from racecar_rl.race.laps import Lap
from racecar_rl.race.rewards.builtin import BuiltinReward
from racecar_rl.race.rewards.interface import Reward
from racecar_rl.race.rules import Rules
from racecar_rl.settings.evaluation import PenaltyOptions
from racecar_rl.sim.interface import STEP_HZ, CarSpec, Simulator
from racecar_rl.store.ranking import Ranking
from racecar_rl.store.training_log import TrainingLog
from racecar_rl.video.frame import VIEWS, Film
from racecar_rl.workers.best_model import BestModelTest, store_test
from racecar_rl.workers.channel import Update
from racecar_rl.workers.filming import TITLES, frames_of
from racecar_rl.workers.job import UNSEEN, TrainingJob
from racecar_rl.workers.recorder import Clip, Recording
from racecar_rl.workers.results import LapSummary, TrainingResult
from racecar_rl.workers.trials import Trial, play

SHARE, MAX_TRIALS = 0.08, 64
"""Beyond `min_eval_trials`, trials may take this share of the steps trained since the last evaluation."""
PLAY_OFF_TRIALS, STEPS_PER_PLAY_OFF_TRIAL = 200, 500
"""A short run gets a short play-off."""
SERIAL_SHARE, SERIAL_PLAY_OFF_TRIALS = 0.25, 10
"""With one world, a trial's step costs as much as a training step. So checkpoints go unevaluated to keep
trials within this share of the steps, except under an episode quota."""
SECONDS_PER_FRAME = 0.25
"""Training time that must pass for each frame filmed, which keeps rendering to a small share of it."""


class Assessor:
    def __init__(
        self, job: TrainingJob, simulator: Simulator, reward: Reward, log: TrainingLog, recorder: Recording
    ) -> None:
        self._job, self._simulator, self._reward = job, simulator, reward
        self._log, self._recorder = log, recorder
        self._ranking = Ranking(job.run, job.settings.best_model_metric)
        self._trials, self._steps, self._next_film = job.settings.min_eval_trials, 0, 0.0
        self._laps: list[Lap] = []
        self._serial = simulator.max_worlds == 1

    def assess(self, update: Update, has_time: Callable[[], bool]) -> None:
        """At least `min_eval_trials`, and further rounds while there is nothing else to do."""
        settings, manifest = self._job.settings, update.model.manifest
        too_soon = sum(lap.steps for lap in self._laps) > SERIAL_SHARE * (manifest.steps - self._steps)
        if self._serial and too_soon and not self._job.quota:
            return
        if self._laps:
            # By whole laps, since a policy that left the track last time may stay on it now.
            lap_steps = 100 * fmean(lap.steps / max(lap.progress, 1) for lap in self._laps)
            affordable = SHARE * (manifest.steps - self._steps) / lap_steps
            self._trials = max(settings.min_eval_trials, min(int(affordable), MAX_TRIALS))
        self._laps, self._steps = self._drive(update.model, self._trials, self._reward), manifest.steps
        while has_time() and len(self._laps) < PLAY_OFF_TRIALS:
            self._laps += self._drive(
                update.model, self._trials, self._reward, len(self._laps) // self._trials
            )
        self._log.add_evaluation(self._laps)
        self._rank(update, self._laps)
        if settings.video and manifest.checkpoint and update.seconds >= self._next_film:
            frames = self.film(update.model, f"Training, checkpoint {manifest.checkpoint}")[1]
            self._next_film = update.seconds + frames * SECONDS_PER_FRAME

    def conclude(self, final: Update) -> TrainingResult:
        """A short evaluation flatters a lucky checkpoint, so the last meets the best so far in a long one."""
        job, settings = self._job, self._job.settings
        laps = self._drive(final.model, self._trials, self._reward)
        self._log.add_evaluation(laps)
        if self._ranking.name in ("", final.stored_as):
            self._rank(final, laps)
        else:
            by_reward = settings.best_model_metric == "reward"
            reward = self._reward if by_reward else BuiltinReward("progress", job.tracks)
            affordable = final.model.manifest.steps // STEPS_PER_PLAY_OFF_TRIAL
            most = SERIAL_PLAY_OFF_TRIALS if self._serial else MAX_TRIALS if by_reward else PLAY_OFF_TRIALS
            trials = max(self._trials, min(affordable, most))
            laps, final_laps = (
                self._drive(model, trials, reward) for model in (self._ranking.model, final.model)
            )
            self._ranking.rescore_best(laps)
            laps = final_laps if self._rank(final, final_laps) else laps
        test = BestModelTest(self._ranking.name, [track.name for track in job.tracks], LapSummary.of(laps))
        store_test(job.run, test)
        video = self.film(self._ranking.model)[0] if settings.final_video else None
        self._recorder.wait()
        return TrainingResult(
            run=job.run.store.location,
            race_type=settings.race_type,
            seconds=final.seconds,
            steps=final.model.manifest.steps,
            checkpoint=test.checkpoint,
            evaluation=test.summary,
            video=video,
        )

    def _rank(self, update: Update, laps: list[Lap]) -> bool:
        return self._ranking.add(update.stored_as, update.model, laps, self._log.clock / STEP_HZ)

    def _drive(self, model: Model, count: int, reward: Reward, round_: int = 0) -> list[Lap]:
        """From starts spread round the lap. Each further round has other starts and layouts."""
        rules = replace(self._job.rules, seed=self._job.rules.seed + (round_ + 1) * UNSEEN)
        if self._job.settings.change_start:
            rules = replace(
                rules, start_advance=1 / count, start_offset=rules.start_offset + round_ * 0.0381966
            )
        trials = self._play(policy_of(model, shortcut=True), rules, reward, count)
        return [Lap(trial.rows[:, 0]) for trial in trials]

    def film(self, model: Model, title: str = "") -> tuple[str, int]:
        """Have one lap recorded. Returns where its video will be, and its number of frames."""
        job, store = self._job, self._job.run.store
        rules = replace(job.rules, start_offset=0.0, penalties=PenaltyOptions(resets=2))
        trials = self._play(policy_of(model), rules, BuiltinReward("progress", job.tracks), 1, filmed=True)
        track = job.tracks[0].reversed() if rules.reverse else job.tracks[0]
        name = (job.settings.name or "racecar").rpartition("/")[2]
        film = Film(track, title or TITLES[job.settings.race_type], 1, (name,), ("Red",), rules.shapes)
        clip = Clip(film, (store.location,), max(model.manifest.checkpoint, 1))  # 0 is an evaluation's number
        self._recorder.record(clip, frames_of(trials))
        return store.where(clip.key(VIEWS[0])), len(trials[0].rows)

    def _play(
        self, policy: Policy, rules: Rules, reward: Reward, count: int, filmed: bool = False
    ) -> list[Trial]:
        car, worlds = (
            CarSpec(self._job.metadata.version, policy.sensors),
            min(count, self._simulator.max_worlds),
        )
        env = RaceEnv(self._simulator, "evaluation", self._job.tracks, rules, worlds, [car])
        with self._simulator.running():
            return list(play(env, [policy], reward, count, filmed))
