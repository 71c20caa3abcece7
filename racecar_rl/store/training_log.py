"""A training run's simtraces and TrainingMetrics.json."""

import json
import re
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from racecar_rl.race.laps import Lap
from racecar_rl.sim.interface import STEP_HZ
from racecar_rl.store.interface import Store
from racecar_rl.store.metrics import training_item
from racecar_rl.store.set_aside import copy_aside
from racecar_rl.store.simtrace import HEADER, trace_lines
from racecar_rl.track.track import Track

FULL_BYTES, HALVING_BYTES = 128_000_000, 32_000_000
"""Every iteration is written until FULL_BYTES have been. The share written then halves with each
HALVING_BYTES, so that a run's logs grow with the logarithm of its length."""
METRICS_PERIOD = 5.0
"""Seconds between rewrites of the metrics file."""
_BYTES_PER_LINE = 170
_COUNTS = ("episode", "metric_time", "elapsed_time_in_milliseconds")
_TRACE_NAME = re.compile(r".*/(\d+)-iteration\.csv")
_TRACE = re.compile(re.escape(HEADER).encode() + rb"(\d+(,[ -+\--~]*){%d}\n)*" % HEADER.count(","))
"""A trace as it is written here, to which lines can be added."""


class WorkerFiles(NamedTuple):
    """Where one worker's logs go, in DeepRacer's layout."""

    worker: int = 0
    workers: int = 1

    @property
    def metrics(self) -> str:
        return f"metrics/TrainingMetrics{f'_{self.worker}' if self.worker else ''}.json"

    @property
    def traces(self) -> str:
        return f"{f'{self.worker}/' if self.workers > 1 else ''}training-simtrace"

    def trace(self, iteration: int) -> str:
        return f"{self.traces}/{iteration}-iteration.csv"


def resumption_keys(store: Store, files: WorkerFiles, per_iteration: int) -> list[str]:
    """The files that a new TrainingLog will read."""
    newest = files.trace(_iterations(store, files) - 1)
    items = _stored_items(store, files)
    return [newest, files.metrics, files.trace(items[-1]["episode"] // per_iteration)] if items else [newest]


def _iterations(store: Store, files: WorkerFiles) -> int:
    matches = filter(None, map(_TRACE_NAME.fullmatch, store.list(files.traces)))
    return max((int(match[1]) + 1 for match in matches), default=0)


def _stored_items(store: Store, files: WorkerFiles) -> list[dict[str, Any]]:
    """A file that cannot be read has none, and is set aside before it is written over."""
    data = store.get(files.metrics)
    try:
        items = json.loads(data or b"")["metrics"]
        return [item | {name: int(item[name]) for name in _COUNTS} for item in items]
    except (ValueError, KeyError, TypeError, OverflowError, RecursionError):
        copy_aside(store, files.metrics)
        return []


class TrainingLog:
    """Numbers episodes as they come, and writes them in iterations of one size, as analysis tools expect."""

    def __init__(
        self,
        store: Store,
        files: WorkerFiles,
        tracks: Sequence[Track],
        per_iteration: int,
        metric: str,
        thin: bool,
    ) -> None:
        self._store, self._tracks, self._per_iteration = store, tracks, per_iteration
        self._files, self._metric, self._thin = files, metric, thin
        self.clock = 0
        """Steps of all the episodes so far, one after another."""
        self._episodes = self._bytes = 0
        self._lines: list[str] = []
        self._items: list[str] = []
        self._evaluated_iteration, self._metrics_time = -1, 0.0
        self._writing = True
        self._go_on_from(_stored_items(store, files))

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

    def _go_on_from(self, items: list[dict[str, Any]]) -> None:
        """After a resume or a lost worker: the stored metrics say where the log had got to."""
        if not items:
            self._skip_stored_traces()
            return
        self._items, self._episodes = list(map(json.dumps, items)), items[-1]["episode"]
        self.clock = round(items[-1]["metric_time"] * STEP_HZ / 1000)
        traced_ms = sum(
            item["elapsed_time_in_milliseconds"] for item in items if item.get("phase") == "training"
        )
        self._bytes = _BYTES_PER_LINE * traced_ms * STEP_HZ // 1000
        iteration, unfinished = divmod(self._episodes, self._per_iteration)
        if not unfinished:
            return
        data = self._store.get(self._files.trace(iteration)) or b""
        if _TRACE.fullmatch(data):
            lines = data.decode().splitlines(keepends=True)
            self._lines = [line for line in lines[1:] if int(line.partition(",")[0]) < self._episodes]
        else:
            self._skip_stored_traces()

    def _skip_stored_traces(self) -> None:
        """Go on in a new file, and so leave as they are any that cannot be continued."""
        begun = -(-self._episodes // self._per_iteration)
        self._episodes = max(begun, _iterations(self._store, self._files)) * self._per_iteration

    def _add_item(self, lap: Lap, episode: int, trial: int, phase: str) -> None:
        self._items.append(json.dumps(training_item(lap, self.clock, episode, trial, phase)))
        self._bytes += len(self._items[-1])

    def _write_trace(self) -> None:
        if self._lines:
            data = (HEADER + "".join(self._lines)).encode()
            self._store.put(self._files.trace((self._episodes - 1) // self._per_iteration), data)
            if self._episodes % self._per_iteration == 0:  # or later episodes will join these
                self._bytes, self._lines = self._bytes + len(data), []

    def _write_metrics(self) -> None:
        items = ",\n".join(self._items)
        self._store.put(
            self._files.metrics,
            f'{{"metrics": [{items}], "version": 2.0, "best_model_metric": "{self._metric}"}}'.encode(),
        )
        self._metrics_time = time.monotonic()
