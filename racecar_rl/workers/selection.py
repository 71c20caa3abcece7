"""Chooses a run's best checkpoint, by comparing checkpoints on the same trials.

A short evaluation flatters a lucky checkpoint, so a run ends with a long test. Within a run, ties go to the
newer, which has trained for longer. The best that a resumed run starts with keeps its place until another
beats it in the long test.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

from racecar_rl.policy.interface import Policy
from racecar_rl.policy.kinds import policy_of
from racecar_rl.policy.model import Model
from racecar_rl.race.env import RaceEnv
from racecar_rl.race.laps import Lap
from racecar_rl.race.rewards.builtin import BuiltinReward
from racecar_rl.race.rewards.interface import Reward
from racecar_rl.race.rules import Rules
from racecar_rl.sim.interface import STEP_HZ, CarSpec, Simulator
from racecar_rl.store.ranking import Entry, Score, store_ranking
from racecar_rl.store.training_log import TrainingLog
from racecar_rl.workers.best_model import BestModelTest, store_test
from racecar_rl.workers.cadence import SHARE, Cadence
from racecar_rl.workers.job import UNSEEN, TrainingJob
from racecar_rl.workers.results import LapSummary
from racecar_rl.workers.trials import Trial, play

Trials = Callable[[Model], list[Lap]]
"""Drives any model from the same starts, among the same objects."""


@dataclass(eq=False)
class Candidate:
    name: str
    model: Model
    time_stamp: float
    trials: Trials | None = None
    laps: list[Lap] = field(default_factory=list)
    """Of those trials, which are the latest that it drove."""


class Selection:
    def __init__(self, job: TrainingJob, simulator: Simulator, reward: Reward, log: TrainingLog) -> None:
        """`reward` must know all the run's tracks."""
        self._job = job
        self._simulator = simulator
        self._reward = reward
        self._log = log
        self._tracks = job.run_tracks or job.tracks
        self._metric = job.settings.best_model_metric
        self.cadence = Cadence(job)
        self.serial = simulator.max_worlds == 1
        self.cheap_reward = BuiltinReward("progress", self._tracks)
        """For driving whose reward nobody reads."""
        self._trials: dict[int, Trials] = {}
        self._holders = [self.candidate(name, saved.model) for name, saved in job.run.load_possible_best()]
        """The best so far, if there is one. There are several while the stored ranking is unreadable."""
        self._is_resumed = bool(self._holders)
        self._next_test = 0

    @property
    def best(self) -> Candidate:
        return self._holders[0]

    def candidate(self, name: str, model: Model) -> Candidate:
        return Candidate(name, model, self._log.clock / STEP_HZ)

    def evaluate(self, name: str, model: Model, count: int) -> Candidate:
        """Drive a short evaluation, under the run's own reward."""
        laps = self.drive(model, count, self._reward)
        return replace(self.candidate(name, model), trials=self._trials_of(count), laps=laps)

    def rank(self, new: Candidate) -> None:
        """By the trials that it has driven. In a resumed run, winning those only earns it the long test."""
        assert new.trials
        rivals = self._rivals(new)
        winner = self._winner(rivals, new.trials)
        if self._is_resumed and len(rivals) > 1 and (winner is new or len(self._holders) > 1):
            if new.model.manifest.steps >= self._next_test:
                self.test(new)
                return
            winner = self.best
        self._record(winner, new, new.trials)

    def test(self, new: Candidate) -> BestModelTest:
        """The long test, of the best so far and `new`. Its winner's result is stored."""
        steps = new.model.manifest.steps
        trials = self._trials_of(self.cadence.test_trials(steps, self.serial))
        self._record(self._winner(self._rivals(new), trials), new, trials)
        cost = 2 * self._score(self.best, trials).steps * self._job.settings.workers
        self._next_test = steps + round(cost / SHARE)
        tracks = list(dict.fromkeys(track.name for track in self._tracks))
        test = BestModelTest(self.best.name, tracks, LapSummary.of(self.best.laps))
        store_test(self._job.run, test)
        return test

    def drive(self, model: Model, count: int, reward: Reward) -> list[Lap]:
        """From starts spread round the lap, among layouts that training does not see."""
        rules = replace(self._job.rules, seed=self._job.rules.seed + UNSEEN, jitter=True)
        if self._job.settings.change_start:
            rules = replace(rules, start_advance=1 / count)
        trials = self.play(policy_of(model, shortcut=True), rules, reward, count)
        return [Lap(trial.rows[:, 0]) for trial in trials]

    def play(
        self, policy: Policy, rules: Rules, reward: Reward, count: int, filmed: bool = False
    ) -> list[Trial]:
        car = CarSpec(self._job.metadata.car, policy.sensors)
        worlds = min(count, self._simulator.max_worlds, reward.max_cars or count)
        env = RaceEnv(self._simulator, "evaluation", self._tracks, rules, worlds, [car])
        with self._simulator.running():
            return list(play(env, [policy], reward, count, filmed))

    def _trials_of(self, count: int) -> Trials:
        """One object for each count, so that a candidate need not drive the same trials twice."""
        reward = self._reward if self._metric == "reward" else self.cheap_reward
        return self._trials.setdefault(count, partial(self.drive, count=count, reward=reward))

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
