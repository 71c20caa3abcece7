"""Evaluation inside training. It chooses the best checkpoint, by comparing checkpoints on the same trials.

A short evaluation flatters a lucky checkpoint, so a run ends with a long test. Within a run, ties go to the
newer, which has trained for longer. The best that a resumed run starts with keeps its place until another
beats it in the long test.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from racecar_rl.evaluation.result_files import BestModelTest, store_test
from racecar_rl.evaluation.results import LapSummary, TrainingResult
from racecar_rl.evaluation.trials import TITLES, Trial, frames_of, play
from racecar_rl.parallel.cores import usable_cores
from racecar_rl.policy.kinds import policy_of, training_policy
from racecar_rl.policy.model import Model
from racecar_rl.race.driving import Policy
from racecar_rl.race.env import RaceEnv
from racecar_rl.race.laps import Lap
from racecar_rl.race.rewards.builtin import BuiltinReward
from racecar_rl.race.rewards.choose import make_reward
from racecar_rl.race.rewards.file import FileReward
from racecar_rl.race.rewards.interface import Reward
from racecar_rl.race.rivals import grid_of
from racecar_rl.race.rules import Rules
from racecar_rl.settings.evaluation import PenaltyOptions
from racecar_rl.sim.appearance import CAR_RGB
from racecar_rl.sim.interface import STEP_HZ, Simulator
from racecar_rl.store.ranking import Entry, Score, store_ranking
from racecar_rl.store.training_log import TrainingLog, WorkerFiles
from racecar_rl.training.cadence import SHARE, Cadence
from racecar_rl.training.interface import Update
from racecar_rl.training.job import UNSEEN, TrainingJob
from racecar_rl.training.opponents import yardsticks
from racecar_rl.video.frame import VIEWS, Film
from racecar_rl.video.recorder import Clip, Recording

MOST_SHARE = 0.25
"""Where every update is stored, checkpoints go unevaluated to keep trials within this share of the steps."""
SECONDS_PER_FRAME = 0.25
"""Training time that must pass for each frame filmed, which keeps rendering to a small share of it."""
FILMS = 4

Trials = Callable[[Model], list[Lap]]
"""Drives any model from the same starts, among the same objects."""


def others_wait(job: TrainingJob) -> bool:
    """Whether the run has further workers, which stand idle while worker 0 evaluates."""
    return job.settings.workers > 1 and job.settings.sync == "sync"


def evaluation_reward(job: TrainingJob, training: Reward) -> Reward:
    """Worker 0's own reward, or a new one that knows every worker's tracks and has the idle workers' cores.

    Each car has its own copy of a reward file, so the number of processes changes no score.
    """
    settings, own = job.settings, job.settings.reward_processes
    is_slow = isinstance(training, FileReward) and not training.is_worth_overlapping  # it is not compiled
    if own and is_slow and others_wait(job):
        processes = max(min(own * settings.workers, usable_cores()), own)
        settings = settings.model_copy(update={"reward_processes": processes})
    if settings.reward_processes == own and len(job.run_tracks) <= len(job.tracks):
        return training
    return make_reward(settings, job.run_tracks, job.rules)


@dataclass(eq=False)
class Candidate:
    name: str
    model: Model
    time_stamp: float
    trials: Trials | None = None
    laps: list[Lap] = field(default_factory=list)
    """Of those trials, which are the latest that it drove."""


class Evaluator:
    """Drives each stored checkpoint in worlds of its own. `reward` must know all the run's tracks."""

    def __init__(
        self, job: TrainingJob, simulator: Simulator, reward: Reward, traces: TrainingLog, recorder: Recording
    ) -> None:
        self._job = job
        self._simulator = simulator
        self._reward = reward
        self.traces = traces
        self._recorder = recorder
        self._tracks = job.run_tracks or job.tracks
        self._metric = job.settings.best_model_metric
        self._cadence = Cadence(job)
        self._serial = simulator.max_worlds == 1
        self._cheap_reward = BuiltinReward("progress", self._tracks)
        """For driving whose reward nobody reads."""
        self._trials: dict[int, Trials] = {}
        self._holders = [self._candidate(name, saved.model) for name, saved in job.run.load_possible_best()]
        """The best so far, if there is one. There are several while the stored ranking is unreadable."""
        self._is_resumed = bool(self._holders)
        self._next_test = self._next_film = self._next_evaluation = 0.0
        # A quota evaluates every checkpoint, as DeepRacer does, unless its many tracks make that too long.
        self._may_skip = self._cadence.courses > job.settings.min_eval_trials if job.quota else self._serial

    def warm_up(self, model: Model) -> None:
        """Compile the kernels that evaluation needs."""
        self._drive(model, 1, self._cheap_reward)

    def rank(self, update: Update) -> None:
        manifest = update.model.manifest
        if self._may_skip and manifest.steps < self._next_evaluation:
            return
        self._rank(self._evaluate(update, self._cadence.trials(manifest.steps)))
        if self._job.settings.video and manifest.checkpoint and update.seconds >= self._next_film:
            frames = self._film(update.model, f"Training, checkpoint {manifest.checkpoint}")[1]
            self._next_film = update.seconds + frames * SECONDS_PER_FRAME

    def conclude(self, final: Update) -> TrainingResult:
        """The last checkpoint meets the best so far in the long test."""
        settings = self._job.settings
        test = self._test(self._evaluate(final, self._cadence.fewest_trials))
        video = self._film(self._holders[0].model)[0] if settings.final_video else None
        self.traces.flush()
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

    def _candidate(self, name: str, model: Model) -> Candidate:
        return Candidate(name, model, self.traces.clock / STEP_HZ)

    def _evaluate(self, update: Update, count: int) -> Candidate:
        """Drive a short evaluation, under the run's own reward."""
        laps = self._drive(update.model, count, self._reward)
        candidate = self._candidate(update.stored_as, update.model)
        self.traces.add_evaluation(laps)
        self._next_evaluation = update.model.manifest.steps + sum(lap.steps for lap in laps) / MOST_SHARE
        return replace(candidate, trials=self._trials_of(count), laps=laps)

    def _film(self, model: Model, title: str = "") -> tuple[str, int]:
        """Have one lap recorded. Returns where its video will be, and its number of frames."""
        job, store = self._job, self._job.run.store
        rules = replace(job.rules, start_offset=0.0, penalties=PenaltyOptions(resets=2), transfer=False)
        trials = self._play(policy_of(model), rules, self._cheap_reward, 1, filmed=True)
        track = job.tracks[0].reversed() if rules.reverse else job.tracks[0]
        name = (job.settings.name or "racecar").rpartition("/")[2]
        names = (name, *(f"opponent {k}" for k in range(1, trials[0].rows.shape[1])))
        colours = tuple(CAR_RGB)[: len(names)]
        film = Film(track, title or TITLES[job.settings.race_type], 1, names, colours, rules.shapes)
        clip = Clip(film, (store.location,), max(model.manifest.checkpoint, 1))  # 0 is an evaluation's number
        self._recorder.record(clip, frames_of(trials))
        return store.where(clip.key(VIEWS[0])), len(trials[0].rows)

    def _rank(self, new: Candidate) -> None:
        """By the trials that it has driven. In a resumed run, winning those only earns it the long test."""
        assert new.trials
        rivals = self._rivals(new)
        winner = self._winner(rivals, new.trials)
        if self._is_resumed and len(rivals) > 1 and (winner is new or len(self._holders) > 1):
            if new.model.manifest.steps >= self._next_test:
                self._test(new)
                return
            winner = self._holders[0]
        self._record(winner, new, new.trials)

    def _test(self, new: Candidate) -> BestModelTest:
        """The long test, of the best so far and `new`. Its winner's result is stored."""
        steps = new.model.manifest.steps
        trials = self._trials_of(self._cadence.test_trials(steps, self._serial))
        self._record(self._winner(self._rivals(new), trials), new, trials)
        cost = 2 * self._score(self._holders[0], trials).steps * self._job.settings.workers
        self._next_test = steps + round(cost / SHARE)
        tracks = list(dict.fromkeys(track.name for track in self._tracks))
        test = BestModelTest(self._holders[0].name, tracks, LapSummary.of(self._holders[0].laps))
        store_test(self._job.run, test)
        return test

    def _drive(self, model: Model, count: int, reward: Reward) -> list[Lap]:
        """From starts spread round the lap, among layouts that training does not see."""
        rules = replace(self._job.rules, seed=self._job.rules.seed + UNSEEN, jitter=True)
        if self._job.settings.change_start:
            rules = replace(rules, start_advance=1 / count)
        trials = self._play(training_policy(model), rules, reward, count)
        return [Lap(trial.rows[:, 0]) for trial in trials]

    def _play(
        self, policy: Policy, rules: Rules, reward: Reward, count: int, filmed: bool = False
    ) -> list[Trial]:
        policies = [policy, *yardsticks(self._job)]
        cars = grid_of(self._job.metadata.car, policies)
        worlds = min(count, self._simulator.max_worlds, reward.max_cars or count)
        env = RaceEnv(self._simulator, "evaluation", self._tracks, rules, worlds, cars)
        with self._simulator.running():
            return list(play(env, policies, reward, count, filmed))

    def _trials_of(self, count: int) -> Trials:
        """One object for each count, so that a candidate need not drive the same trials twice."""
        reward = self._reward if self._metric == "reward" else self._cheap_reward
        return self._trials.setdefault(count, partial(self._drive, count=count, reward=reward))

    def _rivals(self, new: Candidate) -> list[Candidate]:
        """Untrained weights hold no place, and nor does a state policy once a camera policy is asked for."""
        holders = [
            holder
            for holder in self._holders
            if holder.model.manifest.checkpoint
            and (holder.model.manifest.kind == "onnx" or not self._job.settings.distill)
        ]
        return holders if new.name in (holder.name for holder in holders) else [*holders, new]

    def _winner(self, rivals: list[Candidate], trials: Trials) -> Candidate:
        wins = Score.beats if self._is_resumed else Score.matches
        winner = rivals[0]
        for rival in rivals[1:]:
            if wins(self._score(rival, trials), self._score(winner, trials)):
                winner = rival
        return winner

    def _score(self, candidate: Candidate, trials: Trials) -> Score:
        if candidate.trials is not trials:
            candidate.laps = trials(candidate.model)
            candidate.trials = trials
        return Score.of(candidate.laps, self._metric)

    def _record(self, winner: Candidate, last: Candidate, trials: Trials) -> None:
        self._holders = [winner]
        pair = winner, winner if winner.name == last.name else last
        entries = (Entry(each.name, self._score(each, trials).mean, each.time_stamp) for each in pair)
        store_ranking(self._job.run, *entries)


class FinalEvaluator(Evaluator):
    """Drives nothing until training is over, so that no real step is spent on choosing a checkpoint."""

    def __init__(self, job: TrainingJob, simulator: Simulator, reward: str, recorder: Recording) -> None:
        traces = TrainingLog(
            job.run.store, WorkerFiles(), job.tracks, job.episodes_per_trace, "progress", True
        )
        super().__init__(job, simulator, BuiltinReward(reward, job.tracks), traces, recorder)
        self._to_film: dict[str, Update] = {}

    def rank(self, update: Update) -> None:
        self.traces.flush()
        if self._job.settings.video:
            self._to_film[update.stored_as] = update

    def conclude(self, final: Update) -> TrainingResult:
        """With `video`, it first films the stored models nearest to evenly spaced times."""
        if earlier := [update for name, update in self._to_film.items() if name != final.stored_as]:
            times = np.array([update.seconds for update in earlier])
            wanted = np.linspace(times[0], final.seconds, FILMS, endpoint=False)
            for k in np.unique(np.abs(times - wanted[:, None]).argmin(axis=1)):
                self._film(earlier[k].model, f"Training, {earlier[k].model.manifest.steps:,} steps")
        return super().conclude(final)
