"""Evaluation inside training: every stored checkpoint drives trials in worlds of its own."""

from dataclasses import replace
from statistics import fmean

from racecar_rl.policy.model import Model
from racecar_rl.policy.runner import OnnxPolicy
from racecar_rl.race.env import RaceEnv
from racecar_rl.race.laps import Lap
from racecar_rl.race.rewards.builtin import BuiltinReward
from racecar_rl.race.rewards.interface import Reward
from racecar_rl.race.rules import Rules
from racecar_rl.settings.evaluation import PenaltyOptions
from racecar_rl.settings.training import MAX_SEED
from racecar_rl.sim.interface import STEP_HZ, CarSpec, Simulator
from racecar_rl.store.ranking import Ranking
from racecar_rl.store.training_log import TrainingLog
from racecar_rl.video.frame import VIEWS, Film
from racecar_rl.workers.channel import Update
from racecar_rl.workers.filming import TITLES, frames_of
from racecar_rl.workers.job import TrainingJob
from racecar_rl.workers.recorder import Clip, Recording
from racecar_rl.workers.trials import Trial, play

SHARE, MAX_TRIALS = 0.08, 64
"""Beyond `min_eval_trials`, trials may take this share of the steps trained since the last evaluation."""
PLAY_OFF_TRIALS = 200
SECONDS_PER_FRAME = 0.25
"""Training time that must pass for each frame filmed, which keeps rendering to a small share of it."""


class Assessor:
    def __init__(
        self, job: TrainingJob, simulator: Simulator, reward: Reward, log: TrainingLog, recorder: Recording
    ) -> None:
        self._job, self._simulator, self._reward, self._log, self._recorder = (
            job,
            simulator,
            reward,
            log,
            recorder,
        )
        self._ranking = Ranking(job.run, job.settings.best_model_metric)
        self._trials, self._steps, self._next_film = job.settings.min_eval_trials, 0, 0.0
        self._laps: list[Lap] = []
        self.best: tuple[Update, list[Lap]]

    def assess(self, update: Update) -> None:
        settings, manifest = self._job.settings, update.model.manifest
        if self._laps and not update.finished:
            # By whole laps, since a policy that left the track last time may stay on it now.
            lap_steps = 100 * fmean(lap.steps / max(lap.progress, 1) for lap in self._laps)
            affordable = SHARE * (manifest.steps - self._steps) / lap_steps
            self._trials = max(settings.min_eval_trials, min(int(affordable), MAX_TRIALS))
        self._laps, self._steps = self._drive(update.model, self._trials, self._reward), manifest.steps
        self._log.add_evaluation(self._laps)
        if not self._rank(update, self._laps) and update.finished:
            self._play_off(update)
        if (
            settings.video
            and manifest.checkpoint
            and not update.finished
            and update.seconds >= self._next_film
        ):
            frames = self.film(update.model, f"Training, checkpoint {manifest.checkpoint}")[1]
            self._next_film = update.seconds + frames * SECONDS_PER_FRAME

    def _rank(self, update: Update, laps: list[Lap]) -> bool:
        is_best = self._ranking.add(update.stored_as, laps, self._log.clock / STEP_HZ)
        if is_best:
            self.best = update, laps
        return is_best

    def _play_off(self, final: Update) -> None:
        """The best of many short evaluations is often just the luckiest, so it must beat the last again."""
        job, holder = self._job, self.best[0]
        by_reward = job.settings.best_model_metric == "reward"
        reward = self._reward if by_reward else BuiltinReward("progress", job.tracks)
        trials = max(self._trials, MAX_TRIALS if by_reward else PLAY_OFF_TRIALS)
        self.best = holder, self._drive(holder.model, trials, reward)
        self._ranking.rescore_best(self.best[1])
        self._rank(final, self._drive(final.model, trials, reward))

    def _drive(self, model: Model, count: int, reward: Reward) -> list[Lap]:
        """From starts spread round the lap, among layouts that training never sees."""
        settings = self._job.settings
        spread = 1 / count if settings.change_start else 0.0
        rules = replace(self._job.rules, start_advance=spread, seed=settings.seed + MAX_SEED + 1)
        return [
            Lap(trial.rows[:, 0])
            for trial in self._play(OnnxPolicy(model, shortcut=True), rules, reward, count)
        ]

    def film(self, model: Model, title: str = "") -> tuple[str, int]:
        """Have one lap recorded. Returns where its video will be, and its number of frames."""
        job, store = self._job, self._job.run.store
        rules = replace(job.rules, start_offset=0.0, penalties=PenaltyOptions(resets=2))
        trials = self._play(OnnxPolicy(model), rules, BuiltinReward("progress", job.tracks), 1, filmed=True)
        track = job.tracks[0].reversed() if rules.reverse else job.tracks[0]
        name = (job.settings.name or "racecar").rpartition("/")[2]
        film = Film(track, title or TITLES[job.settings.race_type], 1, (name,), ("Red",), rules.shapes)
        clip = Clip(film, (store.location,), max(model.manifest.checkpoint, 1))  # 0 is an evaluation's number
        self._recorder.record(clip, frames_of(trials))
        return store.where(clip.key(VIEWS[0])), len(trials[0].rows)

    def _play(
        self, policy: OnnxPolicy, rules: Rules, reward: Reward, count: int, filmed: bool = False
    ) -> list[Trial]:
        car, worlds = (
            CarSpec(self._job.metadata.version, policy.sensors),
            min(count, self._simulator.max_worlds),
        )
        env = RaceEnv(self._simulator, "evaluation", self._job.tracks, rules, worlds, [car])
        with self._simulator.running():
            return list(play(env, [policy], reward, count, filmed))
