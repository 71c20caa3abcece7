"""The one test that every algorithm's models take, whatever their seed, and the learning curve made of it.

It drives in the built-in simulator, so it costs no real step, and nothing is learned or chosen from it.
"""

import math
from dataclasses import replace
from statistics import fmean

from racecar_rl.evaluation.trials import play
from racecar_rl.policy.kinds import training_policy
from racecar_rl.race.driving import Policy
from racecar_rl.race.env import RaceEnv
from racecar_rl.race.laps import Lap
from racecar_rl.race.rewards.builtin import BuiltinReward
from racecar_rl.race.rivals import grid_of
from racecar_rl.race.rules import Rules
from racecar_rl.sim.builtin import BuiltinSimulator
from racecar_rl.store.progress_log import CURVE, NumberTable
from racecar_rl.training.interface import Algorithm
from racecar_rl.training.job import UNSEEN, TrainingJob
from racecar_rl.training.opponents import yardsticks
from racecar_rl.training.schedule import Schedule

TEST_SEED = 2 * UNSEEN
"""No run trains on its trials, or ranks its checkpoints by them."""
FIRST_POINT, POINTS_PER_DECADE = 100, 8


def standard_rules(job: TrainingJob, trials: int) -> Rules:
    """The run's own directions and objects, from starts spread round the lap. An incident ends a trial."""
    rules = replace(job.rules, seed=TEST_SEED, jitter=True, transfer=False, randomise=False)
    return replace(rules, start_offset=0.0, start_advance=1 / trials)


def drive_laps(job: TrainingJob, policy: Policy, rules: Rules, trials: int) -> list[Lap]:
    """The rows of each trial."""
    simulator, policies = BuiltinSimulator(), [policy, *yardsticks(job)]
    worlds, reward = min(trials, simulator.max_worlds), BuiltinReward("progress", job.tracks)
    env = RaceEnv(simulator, "test", job.tracks, rules, worlds, grid_of(job.metadata.car, policies))
    with simulator.running():
        return [Lap(each.rows[:, 0]) for each in play(env, policies, reward, trials)]


def figures_of(laps: list[Lap]) -> dict[str, float]:
    """The lap time is the mean of the finished laps, and NaN without one."""
    times = [lap.seconds for lap in laps if lap.complete]
    return {
        "finished": 100 * len(times) / len(laps),
        "progress": fmean(lap.progress for lap in laps),
        "lap_seconds": fmean(times or [math.nan]),
    }


class LearningCurve:
    """Tests the newest policy each time that the run has passed a point of the grid, and at its end."""

    def __init__(self, job: TrainingJob, schedule: Schedule) -> None:
        self._job = job
        self._schedule = schedule
        self._table = NumberTable(job.run.store, CURVE, ("steps",), digits=9)
        self._table.earlier = [row for row in self._table.earlier if row["steps"] <= schedule.steps]
        self._tested = max((row["steps"] for row in self._table.earlier), default=0.0)

    def follow(self, algorithm: Algorithm) -> None:
        job, schedule, trials = self._job, self._schedule, self._job.settings.curve_trials
        is_last = not schedule.remaining and schedule.steps > self._tested
        if not (trials and (is_last or _points_passed(schedule.steps) > _points_passed(self._tested))):
            return
        if checkpoint := algorithm.checkpoint():
            with schedule.paused():
                laps = drive_laps(job, training_policy(checkpoint.model), standard_rules(job, trials), trials)
            self._tested = schedule.steps
            self._table.add(
                point := {"steps": schedule.steps, "seconds": schedule.seconds, **figures_of(laps)}
            )
            self._table.flush()
            if job.monitor:
                job.monitor.show(point, laps)


def _points_passed(steps: float) -> int:
    return math.floor(POINTS_PER_DECADE * math.log10(steps / FIRST_POINT)) if steps >= FIRST_POINT else -1
