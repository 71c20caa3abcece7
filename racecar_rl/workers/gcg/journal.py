"""A GCG run's count of updates, and its progress log."""

import math
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean

import numpy as np

from racecar_rl.policy.gcg.design import Design
from racecar_rl.store.progress_log import ProgressLog
from racecar_rl.store.rollouts import Episode, Purpose
from racecar_rl.workers.console import log
from racecar_rl.workers.gcg.cars import laps_of
from racecar_rl.workers.job import TrainingJob
from racecar_rl.workers.logbook import Logbook
from racecar_rl.workers.progress import ACTIVITIES
from racecar_rl.workers.timing import Stopwatch

_OF_EPISODES = ("mean_progress", "laps_completed", "episode_reward", "episode_steps")
_OF_REWARDS = ("step_reward", "final_reward")
_SHOWN = {
    "loss": "loss {:.3f}",
    "mean_progress": "progress {:3.0f} %",
    "best_lap_seconds": "best lap {:.2f} s",
}


class Journal(Logbook):
    def __init__(self, job: TrainingJob, design: Design) -> None:
        super().__init__(job)
        self.updates = int(job.resumed.state["updates"]) if job.resumed else 0
        self.stopwatch = Stopwatch()
        self._table, self._best_lap = ProgressLog(job.run.store, self.schedule.steps), math.inf
        fitted = ["loss", *(f"{name}_loss" for name in design.cues)]
        for name in (name for name, cue in design.cues.items() if cue.transform == "sigmoid"):
            fitted += [f"{name}_accuracy", f"{name}_chance"]
        evaluated = (f"eval_{name}" for name in (*_OF_EPISODES, *_OF_REWARDS, *fitted))
        self._averaged = [*fitted, *evaluated, *_OF_REWARDS]
        self._values: defaultdict[str, list[float]] = defaultdict(list)
        self._since = self.schedule.seconds, self.schedule.steps

    def note(self, figures: Mapping[str, float], purpose: Purpose = "training") -> None:
        for name, value in figures.items():
            self._values[name if purpose == "training" else f"eval_{name}"].append(value)

    def add(self, episodes: Sequence[Episode], purpose: Purpose = "training") -> None:
        laps = laps_of(episodes)
        for lap in laps:
            values = lap.progress, 100 * lap.complete, lap.reward, lap.steps
            rewards = lap.reward / lap.steps, lap.rows["reward"][-1]
            self.note(dict(zip(_OF_EPISODES + _OF_REWARDS, values + rewards, strict=True)), purpose)
            if purpose == "training":
                self.traces.add_episode(lap)
                self._best_lap = min(self._best_lap, lap.seconds if lap.complete else math.inf)
        if purpose == "training":
            self.schedule.episodes += len(episodes)
        elif laps:
            self.traces.add_evaluation(laps)

    def write_row(self, pool_steps: int, eval_pool_steps: int, decisions: Sequence[float]) -> None:
        """Means since the last row, if there has been a step since. What did not happen is NaN."""
        self.tick()
        schedule, (seconds, steps) = self.schedule, self._since
        if schedule.steps == steps and not self._values:
            return
        elapsed, spent = max(schedule.seconds - seconds, 1e-9), self.stopwatch.take()
        mean = defaultdict(lambda: math.nan, {name: fmean(values) for name, values in self._values.items()})
        row = {
            "seconds": schedule.seconds,
            "steps": schedule.steps,
            "episodes": schedule.episodes,
            "steps_per_second": (schedule.steps - steps) / elapsed,
            "mean_progress": mean["mean_progress"],
            "laps_completed": mean["laps_completed"],
            "best_lap_seconds": self._best_lap if self._best_lap < math.inf else math.nan,
            "episode_reward": mean["episode_reward"],
            "episode_steps": mean["episode_steps"],
            "annealing": schedule.annealing,
            "updates": self.updates,
            "pool_steps": pool_steps,
            "eval_pool_steps": eval_pool_steps,
            **{name: mean[name] for name in self._averaged},
            "decision_p99_seconds": float(np.percentile(decisions, 99)) if decisions else math.nan,
            **{f"{name}_share": spent.get(name, 0.0) / elapsed for name in (*ACTIVITIES, "batching")},
            "wall_clock": time.time(),
        }
        shown = (text.format(row[name]) for name, text in _SHOWN.items() if not math.isnan(row[name]))
        counters = f"{schedule.seconds:5.0f} s {schedule.steps:>11,} steps {self.updates:>9,} updates"
        log.info("   ".join([counters, *shown]))
        self._table.add(row)
        self._values.clear()
        self._since = schedule.seconds, schedule.steps
