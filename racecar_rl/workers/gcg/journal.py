"""A GCG run's counters, traces and progress log."""

import math
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean

import numpy as np

from racecar_rl.learn.schedule import Limits, Schedule
from racecar_rl.policy.gcg.design import Design
from racecar_rl.race.laps import Lap
from racecar_rl.sim.saved import Saved, nest, part
from racecar_rl.store.progress_log import ProgressLog
from racecar_rl.store.rollouts import Episode, Purpose
from racecar_rl.store.training_log import TrainingLog, WorkerFiles
from racecar_rl.workers.console import log
from racecar_rl.workers.job import TrainingJob
from racecar_rl.workers.progress import ACTIVITIES
from racecar_rl.workers.timing import Stopwatch

_OF_EPISODES = (
    "mean_progress",
    "laps_completed",
    "episode_reward",
    "episode_steps",
    "step_reward",
    "final_reward",
)


class Journal:
    def __init__(self, job: TrainingJob, design: Design) -> None:
        settings, store, saved = job.settings, job.run.store, job.resumed.state if job.resumed else {}
        self.schedule = Schedule(Limits(settings.seconds, settings.steps, settings.max_episodes), 0.0, 1)
        if saved:
            self.schedule.restore(part("schedule", saved))
        self.updates, self.stopwatch = int(saved.get("updates", 0)), Stopwatch()
        self.traces = TrainingLog(
            store, WorkerFiles(), job.tracks, job.episodes_per_trace, "progress", thin=True
        )
        self._table, self._best_lap = ProgressLog(store, self.schedule.steps), math.inf
        fitted = ["loss", *(f"{name}_loss" for name in design.cues)]
        for name in (name for name, cue in design.cues.items() if cue.transform == "sigmoid"):
            fitted += [f"{name}_accuracy", f"{name}_chance"]
        self._averaged = [*fitted, *(f"eval_{name}" for name in (*_OF_EPISODES, *fitted)), *_OF_EPISODES[4:]]
        self._values: defaultdict[str, list[float]] = defaultdict(list)
        self._clock_zero = time.monotonic() - self.schedule.seconds
        self._since = self.schedule.seconds, self.schedule.steps

    def tick(self) -> None:
        self.schedule.seconds = time.monotonic() - self._clock_zero

    def note(self, figures: Mapping[str, float], purpose: Purpose = "training") -> None:
        for name, value in figures.items():
            self._values[name if purpose == "training" else f"eval_{name}"].append(value)

    def add(self, episodes: Sequence[Episode], purpose: Purpose = "training") -> None:
        laps = [Lap(episode.rows) for episode in episodes if episode.rows is not None]
        for lap in laps:
            values = lap.progress, 100 * lap.complete, lap.reward, lap.steps, lap.reward / lap.steps
            self.note(dict(zip(_OF_EPISODES, (*values, lap.rows["reward"][-1]), strict=True)), purpose)
            if purpose == "training":
                self.traces.add_episode(lap)
                self._best_lap = min(self._best_lap, lap.seconds if lap.complete else math.inf)
        if purpose == "training":
            self.schedule.episodes += len(episodes)
        elif laps:
            self.traces.add_evaluation(laps)

    def write_row(self, pool_steps: Iterable[int], decisions: Sequence[float]) -> None:
        """Means since the last row, if there has been a step since. What did not happen is NaN."""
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
            **{name: mean[name] for name in _OF_EPISODES[:2]},
            "best_lap_seconds": self._best_lap if self._best_lap < math.inf else math.nan,
            **{name: mean[name] for name in _OF_EPISODES[2:4]},
            "annealing": schedule.annealing,
            "updates": self.updates,
            **dict(zip(("pool_steps", "eval_pool_steps"), pool_steps, strict=True)),
            **{name: mean[name] for name in self._averaged},
            "decision_p99_seconds": float(np.percentile(decisions, 99)) if decisions else math.nan,
            **{f"{name}_share": spent.get(name, 0.0) / elapsed for name in (*ACTIVITIES, "batching")},
            "wall_clock": time.time(),
        }
        shown = (
            ("loss", "loss {:.3f}"),
            ("mean_progress", "progress {:3.0f} %"),
            ("best_lap_seconds", "best lap {:.2f} s"),
        )
        counters = f"{schedule.seconds:5.0f} s {schedule.steps:>11,} steps {self.updates:>9,} updates"
        log.info(
            "   ".join([counters, *(text.format(row[n]) for n, text in shown if not math.isnan(row[n]))])
        )
        self._table.add(row)
        self._values.clear()
        self._since = schedule.seconds, schedule.steps

    def save(self) -> Saved:
        self.traces.flush()
        return nest("schedule", self.schedule.save()) | {"updates": np.array(self.updates)}
