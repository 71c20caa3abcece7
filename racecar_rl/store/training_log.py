"""A training run's simtraces and TrainingMetrics.json."""

import json
import time
from collections.abc import Sequence

from racecar_rl.race.laps import Lap
from racecar_rl.store.interface import Store
from racecar_rl.store.metrics import training_item
from racecar_rl.store.simtrace import HEADER, trace_lines
from racecar_rl.track.track import Track

METRICS = "metrics/TrainingMetrics.json"

FULL_BYTES, HALVING_BYTES = 128_000_000, 32_000_000
"""Every iteration is written until FULL_BYTES have been. The share written then halves with each
HALVING_BYTES, so that a run's logs grow with the logarithm of its length."""
METRICS_PERIOD = 5.0
"""Seconds between rewrites of the metrics file."""


class TrainingLog:
    """Numbers episodes as they come, and writes them in iterations of one size, as analysis tools expect."""

    def __init__(
        self, store: Store, tracks: Sequence[Track], per_iteration: int, metric: str, thin: bool
    ) -> None:
        self._store, self._tracks, self._per_iteration = store, tracks, per_iteration
        self._metric, self._thin = metric, thin
        self.clock = 0
        """Steps of all the episodes so far, one after another."""
        self._episodes = self._bytes = 0
        self._lines: list[str] = []
        self._items: list[str] = []
        self._evaluated_iteration, self._metrics_time = -1, 0.0
        self._writing = True

    def add_episode(self, lap: Lap) -> None:
        iteration, trial = divmod(self._episodes, self._per_iteration)
        if trial == 0:
            halvings = max(self._bytes - FULL_BYTES + HALVING_BYTES, 0) // HALVING_BYTES if self._thin else 0
            self._writing, self._lines = iteration % 2**halvings == 0, []
        if self._writing:
            length = self._tracks[lap.rows["course"][0] // 2].length
            self._lines.append(trace_lines(lap.rows, self._episodes, self.clock, length))
            self._add_item(lap, self._episodes + 1, trial + 1, "training")
        self._episodes += 1
        self.clock += lap.steps
        if trial + 1 == self._per_iteration:
            self._write_trace()
            if time.monotonic() - self._metrics_time > METRICS_PERIOD:
                self._write_metrics()

    def add_evaluation(self, laps: Sequence[Lap]) -> None:
        """Its items carry the last training episode's numbers. An iteration keeps its first evaluation."""
        iteration, trial = divmod(self._episodes - 1, self._per_iteration)
        if self._writing and iteration > self._evaluated_iteration:
            self._evaluated_iteration = iteration
            for lap in laps:
                self._add_item(lap, self._episodes, trial + 1, "evaluation")
                self.clock += lap.steps

    def flush(self) -> None:
        self._write_trace()
        self._write_metrics()

    def _add_item(self, lap: Lap, episode: int, trial: int, phase: str) -> None:
        self._items.append(json.dumps(training_item(lap, self.clock, episode, trial, phase)))
        self._bytes += len(self._items[-1])

    def _write_trace(self) -> None:
        if self._lines:
            data = (HEADER + "".join(self._lines)).encode()
            self._store.put(
                f"training-simtrace/{(self._episodes - 1) // self._per_iteration}-iteration.csv", data
            )
            self._bytes, self._lines = self._bytes + len(data), []

    def _write_metrics(self) -> None:
        items = ",\n".join(self._items)
        self._store.put(
            METRICS,
            f'{{"metrics": [{items}], "version": 2.0, "best_model_metric": "{self._metric}"}}'.encode(),
        )
        self._metrics_time = time.monotonic()
