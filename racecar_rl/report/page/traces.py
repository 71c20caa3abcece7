"""Finds and reads a run's simtraces, ours or DeepRacer's. A long run is sampled, which bounds the time."""

import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from racecar_rl.errors import InputError
from racecar_rl.report.page.driving import Driving
from racecar_rl.settings.text import MEGABYTE, decode
from racecar_rl.store.interface import Store
from racecar_rl.store.simtrace_reader import MAX_FILE_SIZE, is_log, parse_simtrace

NEWEST_STEPS, OLDER_STEPS, RACE_STEPS = 150_000, 75_000, 25_000
"""How much is read: of the end of training, spread over the rest of it, and of the latest races."""
_TRAINING = re.compile(r"(?:\d+/|sim-trace/training/)?training-simtrace/(\d+)-iteration\.csv|simtrace\.csv")
_RACE = re.compile(r"(?:evaluation-\d+/|sim-trace/evaluation/[^/]+/)?evaluation-simtrace/\d+-iteration\.csv")


class Traces(NamedTuple):
    driving: Driving
    files: int
    unread: int
    """Files that the sample leaves out."""
    damage: list[str]


def is_trace(key: str) -> bool:
    return bool(_TRAINING.fullmatch(key) or _RACE.fullmatch(key) or is_log(key))


def read_traces(store: Store) -> Traces:
    keys, reader = store.list(), _Reader(store)
    iterations = {key: int(match[1] or 0) for key in keys if (match := _TRAINING.fullmatch(key))}
    training = sorted(iterations, key=iterations.__getitem__, reverse=True)
    races = [*filter(_RACE.fullmatch, reversed(keys))]
    if not training and not races:  # the simulator's logs hold the same steps
        logs = [*filter(is_log, reversed(keys))]
        races = [key for key in logs if "evaluation" in key]
        training = [key for key in logs if key not in races]

    newest = reader.read(training, NEWEST_STEPS)
    rest = training[reader.tried :]
    count = min(len(rest), -(-reader.tried * OLDER_STEPS // NEWEST_STEPS))
    spread = np.linspace(len(rest) - 1, 0, count).round().astype(int)[::-1]
    older = reader.read((rest[number] for number in spread), NEWEST_STEPS)
    driving = Driving.of((newest + older)[::-1], reader.read(races, RACE_STEPS)[::-1])
    files = len(training) + len(races)
    return Traces(driving, files, files - reader.tried, reader.damage)


class _Reader:
    def __init__(self, store: Store) -> None:
        self._store, self.tried = store, 0
        self.damage: list[str] = []

    def read(self, keys: Iterable[str], steps: int) -> list[np.ndarray]:
        """Whole files, until they hold that many steps."""
        traces = []
        for key in keys:
            if steps <= 0:
                break
            self.tried += 1
            try:
                traces.append(self._read(key))
                steps -= len(traces[-1])
            except InputError as error:
                self.damage.append(f"{error} That file is left out.")
        return traces

    def _read(self, key: str) -> np.ndarray:
        data, source = self._store.get(key) or b"", self._store.where(key)
        if len(data) > MAX_FILE_SIZE:
            raise InputError(f"{source} is larger than the limit of {MAX_FILE_SIZE // MEGABYTE} MB.")
        text = decode(data, source)
        try:
            return parse_simtrace(text, source)
        except InputError:
            whole, _, cut = text.rpartition("\n")
            if not (whole and cut):
                raise
        trace = parse_simtrace(whole, source)
        self.damage.append(f"{source} is half-written. It is read up to its last whole line.")
        return trace
