"""An evaluation's simtrace and metrics, for one car."""

import json
from collections.abc import Sequence
from datetime import datetime, timedelta

from racecar_rl.errors import RacecarError
from racecar_rl.race.laps import Lap
from racecar_rl.store.copies import METRICS_START
from racecar_rl.store.interface import Store
from racecar_rl.store.metrics import evaluation_item
from racecar_rl.store.simtrace import HEADER, trace_lines

RESULTS = "race-results"
LEADERBOARD = "leaderboard.csv"
PART_LAPS = 1000
PART_BYTES = 32_000_000
"""A trace goes on in a further file after either, so that a long race never holds all of it."""


def result_key(stamp: str) -> str:
    return f"{RESULTS}/{stamp}.json"


def trace_key(stamp: str, part: int = 0) -> str:
    return f"evaluation-{stamp}/evaluation-simtrace/{part}-iteration.csv"


def metrics_key(stamp: str) -> str:
    return f"metrics/evaluation/evaluation-{stamp}.json"


def params_key(stamp: str) -> str:
    return f"evaluation-{stamp}/evaluation_params.yaml"


def free_stamp(stores: Sequence[Store]) -> str:
    """The time as 14 digits, or the first later second that no evaluation in these stores has taken."""
    moment = datetime.now()
    while True:
        stamp = f"{moment:%Y%m%d%H%M%S}"
        if not any(store.list(f"evaluation-{stamp}") or store.get(result_key(stamp)) for store in stores):
            return stamp
        moment += timedelta(seconds=1)


class EvaluationLog:
    """A write that fails does not stop the race. It is added to `errors`."""

    def __init__(self, store: Store, stamp: str, track_length: float, errors: list[str]) -> None:
        self._store = store
        self._stamp = stamp
        self._track_length = track_length
        self._errors = errors
        self._items: list[str] = []
        self._clock = 0
        self._lines: list[bytes] = []
        self._size = 0
        self._parts: list[str] = []

    def add(self, lap: Lap) -> None:
        if len(self._lines) >= PART_LAPS or self._size >= PART_BYTES:
            self._store_part()
        number = len(self._items)
        self._lines.append(trace_lines(lap.rows, number, self._clock, self._track_length).encode())
        self._size += len(self._lines[-1])
        self._items.append(json.dumps(evaluation_item(lap, self._clock, number + 1)))
        self._clock += len(lap.rows)

    def close(self) -> tuple[str, str]:
        """Where the trace's first file and the metrics are. Empty for one that could not be written."""
        self._store_part()
        metrics = METRICS_START + ",\n  ".join(self._items).encode() + b"\n ]\n}"
        return self._parts[0], self._put(metrics_key(self._stamp), metrics)

    def _store_part(self) -> None:
        key = trace_key(self._stamp, len(self._parts))
        self._parts.append(self._put(key, b"".join([HEADER.encode(), *self._lines])))
        self._lines = []
        self._size = 0

    def _put(self, key: str, data: bytes) -> str:
        try:
            self._store.put(key, data)
        except RacecarError as error:
            self._errors.append(str(error))
            return ""
        return self._store.where(key)
