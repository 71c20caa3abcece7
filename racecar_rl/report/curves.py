"""The learning curves of a run, ours or DeepRacer's, thinned to what a chart can show."""

import contextlib
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import numpy as np

from racecar_rl.errors import InputError
from racecar_rl.settings.table import parse_numbers
from racecar_rl.settings.text import decode
from racecar_rl.sim.interface import STEP_HZ
from racecar_rl.store.inputs import stored_record
from racecar_rl.store.interface import Store
from racecar_rl.store.progress_log import CURVE, TABLE
from racecar_rl.store.run import Run

Axis = Literal["steps", "seconds"]

MAX_POINTS = 300
EPISODES_PER_POINT = 20
"""DeepRacer's usual iteration. A short run gets fewer, so that it still makes a curve."""
LATEST_EPISODES = 20
"""The figures for the end of training cover this many, unless the run's later half has fewer."""
_OF_EPISODES = ("reward", "completion")
_ESTIMATED_REWARD = (
    "An earlier racecar_rl logged this run's reward per episode as the mean reward per step "
    "times the mean episode's length, which can be far from what episodes earned."
)
_METRICS = re.compile(r"metrics/(TrainingMetrics(_\d+)?|training/[^/]+)\.json")


class Measure(NamedTuple):
    title: str
    unit: str
    columns: tuple[str, ...]
    """Its names in the progress log, which differ by algorithm."""


MEASURES = {
    "finished": Measure("Test laps finished", "%", ()),
    "test_lap": Measure("Mean test lap", "s", ()),
    "reward": Measure("Reward per training episode", "", ("episode_reward",)),
    "completion": Measure("Completion of training laps", "%", ("mean_progress",)),
    "lap_time": Measure("Best training lap so far", "s", ("best_lap_seconds",)),
    "speed": Measure("Steps per second", "", ("steps_per_second",)),
    "loss": Measure("Loss of the learned model", "", ("loss", "validation_loss")),
}


class Curve(NamedTuple):
    """At least one point, and no NaN."""

    steps: np.ndarray
    seconds: np.ndarray
    values: np.ndarray


class Band(NamedTuple):
    """One measure over several seeds."""

    x: np.ndarray
    mean: np.ndarray
    lowest: np.ndarray
    highest: np.ndarray


@dataclass(frozen=True)
class Curves:
    by_measure: dict[str, Curve] = field(default_factory=dict)
    """Only what the run measured: offline GCG has no episodes, and DeepRacer logs no steps per second."""
    steps: int = 0
    seconds: float = 0.0
    annealing: float = 1.0
    """In the last row. It is 0 once the run has reached its limit."""
    latest: dict[str, float] = field(default_factory=dict)
    """Each measure at the end. Reward and completion are means over the latest episodes, and never one's."""
    latest_episodes: int | None = None
    """How many episodes those are, if the log counts them."""
    caveat: str = ""
    """A sentence to show with the curves."""


def read_curves(store: Store) -> Curves:
    """Empty if nothing is logged yet. Raises InputError for a file of which nothing can be read."""
    if (table := store.get(TABLE)) is not None:
        curves = _from_table(table, store.where(TABLE), _algorithm_in_format_1(store))
        return replace(curves, by_measure=tested_curves(store) | curves.by_measure)
    keys = [*filter(_METRICS.fullmatch, store.list("metrics"))] or ["TrainingMetrics.json"]
    episodes = sorted(
        episode
        for key in keys
        if (data := store.get(key)) is not None
        for episode in _episodes(data, store.where(key))
    )
    return curves_of_episodes(*np.array(episodes).T) if episodes else Curves()


def tested_curves(store: Store) -> dict[str, Curve]:
    """Those of the standard test, which a run has if it was given --curve-trials."""
    rows = parse_numbers(store.get(CURVE) or b"", store.where(CURVE), ("steps", "seconds"))
    names = "steps", "seconds", "finished", "lap_seconds"
    steps, seconds, finished, laps = (np.array([row.get(name, np.nan) for row in rows]) for name in names)
    return _curves(steps, seconds, {"finished": finished, "test_lap": laps}, MAX_POINTS).by_measure


def band_of(seeds: Sequence[Curve], along: Axis) -> Band:
    """Each seed is interpolated, over the range that they all cover. Without one, the band is empty."""
    places = [getattr(curve, along) for curve in seeds]
    if len(seeds) == 1:
        return Band(places[0], *[seeds[0].values] * 3)
    first, last = max(x[0] for x in places), min(x[-1] for x in places)
    x = np.unique(np.clip(max(places, key=len), first, last)) if first <= last else np.zeros(0)
    values = np.array([np.interp(x, own, curve.values) for own, curve in zip(places, seeds, strict=True)])
    return Band(x, values.mean(axis=0), values.min(axis=0), values.max(axis=0))


def curves_of_episodes(
    ends: np.ndarray, durations: np.ndarray, rewards: np.ndarray, progress: np.ndarray
) -> Curves:
    """From at least one episode, in order. Times are in seconds, and progress is in percent."""
    best = np.fmin.accumulate(np.where(progress >= 100, durations, np.nan))
    points = min(MAX_POINTS, max(len(ends) // EPISODES_PER_POINT, EPISODES_PER_POINT))
    values = {"reward": rewards, "completion": progress, "lap_time": best}
    steps = np.cumsum(durations) * STEP_HZ
    curves = _curves(steps, ends - (ends[0] - durations[0]), values, points)
    return _with_latest_episodes(curves, values, np.where(2 * steps > steps[-1], 1, 0))


def _algorithm_in_format_1(store: Store) -> str | None:
    """None for a run of a later format, or one whose settings cannot be read."""
    with contextlib.suppress(InputError, KeyError, TypeError, RecursionError):
        if (record := stored_record(Run(store)))["format_version"] == 1:
            return str(record["settings"]["algorithm"])
    return None


def _from_table(data: bytes, source: str, old_algorithm: str | None) -> Curves:
    """A row that is cut short or garbled is left out, and so is what a run of format 1 logged wrongly."""
    if not data:
        raise InputError(f"{source} is empty.")
    if not (rows := parse_numbers(data, source, ("steps", "seconds"))):
        return Curves()
    columns = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    values = {
        key: columns[name] for key, measure in MEASURES.items() for name in measure.columns if name in columns
    }
    if "lap_time" in values:  # a resumed run starts its record afresh
        values["lap_time"] = np.fmin.accumulate(values["lap_time"])
    annealing = rows[-1].get("annealing", 1.0)
    if old_algorithm not in (None, "ppo", "sac") and annealing == 0:
        for key in values.keys() & _OF_EPISODES:  # the episode that the limit cut short counts as a failure
            values[key][-1] = np.nan
    curves = _curves(columns["steps"], columns["seconds"], values, MAX_POINTS)
    if not curves.by_measure:
        raise InputError(f"{source} is damaged or half-written: none of its rows can be read.")
    if "episodes" in columns:
        so_far = np.maximum.accumulate(np.nan_to_num(columns["episodes"], posinf=0))
        is_late = 2 * columns["steps"] > curves.steps
        curves = _with_latest_episodes(curves, values, np.diff(so_far, prepend=0) * is_late)
    if old_algorithm not in (None, "gcg") and "reward" in curves.by_measure:
        latest = {key: value for key, value in curves.latest.items() if key != "reward"}
        curves = replace(curves, latest=latest, caveat=_ESTIMATED_REWARD)
    return replace(curves, annealing=annealing)


def _episodes(data: bytes, source: str) -> Iterator[tuple[float, ...]]:
    try:
        for item in json.loads(decode(data, source))["metrics"]:
            if (phase := item.get("phase", "training")) not in ("training", "evaluation"):
                raise InputError(f"{source}: an episode's phase is {phase!r}, not training or evaluation.")
            if phase == "training":
                times = float(item["metric_time"]) / 1000, float(item["elapsed_time_in_milliseconds"]) / 1000
                yield *times, float(item["reward_score"]), float(item["completion_percentage"])
    except (ValueError, KeyError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise InputError(f"{source} is damaged or half-written: its episodes cannot be read.") from error


def _curves(steps: np.ndarray, seconds: np.ndarray, values: dict[str, np.ndarray], points: int) -> Curves:
    placed = np.isfinite(steps) & np.isfinite(seconds)
    if not placed.any():
        return Curves()
    curves = {}
    for key, column in values.items():
        if len(known := np.flatnonzero(placed & np.isfinite(column))):
            starts = np.linspace(0, len(known), min(points, len(known)), endpoint=False).astype(int)
            counts = np.diff(starts, append=len(known))
            last = known[starts + counts - 1]
            shown = column[last] if key == "lap_time" else np.add.reduceat(column[known], starts) / counts
            curves[key] = Curve(steps[last], seconds[last], shown)
    latest = {key: float(curve.values[-1]) for key, curve in curves.items()}
    return Curves(curves, round(steps[placed][-1]), float(seconds[placed][-1]), latest=latest)


def _with_latest_episodes(curves: Curves, values: dict[str, np.ndarray], counts: np.ndarray) -> Curves:
    """Each row of `values` is a mean over `counts` episodes. Rows are taken whole. A count of 0 bars one."""
    means = {key: values[key] for key in _OF_EPISODES if key in curves.by_measure}
    latest = {key: value for key, value in curves.latest.items() if key not in means}
    rows = np.flatnonzero(np.isfinite([counts, *means.values()]).all(axis=0) & (counts > 0))[::-1]
    if not means or counts[rows].sum() < 2:
        return replace(curves, latest=latest)
    rows = rows[: np.searchsorted(np.cumsum(counts[rows]), LATEST_EPISODES) + 1]
    latest |= {key: float(np.average(column[rows], weights=counts[rows])) for key, column in means.items()}
    return replace(curves, latest=latest, latest_episodes=round(counts[rows].sum()))
