"""What the seeds of each variant achieved, and which differences between variants are more than noise."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from racecar_rl.experiments.statistics import LEVEL, holm, interval, p_value
from racecar_rl.sim.interface import STEP_HZ
from racecar_rl.training.standard_test import POINTS_PER_DECADE

RELIABLE = 90.0
"""The percentage of test laps that a reliable policy finishes."""
MEASURES = ("finished", "lap_seconds", "steps_to_reliable")


@dataclass(frozen=True)
class SeedResult:
    seed: int
    run: str
    steps: int
    processor_seconds: float
    finished: float
    lap_seconds: float | None
    steps_to_reliable: int | None


@dataclass(frozen=True)
class Estimate:
    mean: float | None
    low: float | None
    high: float | None
    """The 95 % interval, which needs two seeds."""
    seeds: int
    """Those that have a value. One that was never reliable counts as all the steps that it had."""


@dataclass(frozen=True)
class VariantResult:
    name: str
    finished: Estimate
    lap_seconds: Estimate
    steps_to_reliable: Estimate
    runs: list[SeedResult]


@dataclass(frozen=True)
class Difference:
    measure: str
    better: str
    worse: str
    p_value: float
    """After Holm's correction for all the pairs and measures."""
    is_real: bool


class _Sample(NamedTuple):
    """Steps are taken as logarithms, since they differ by factors."""

    values: list[float]
    resolution: float


def judge(
    results: Mapping[str, Sequence[SeedResult]], trials: int
) -> tuple[list[VariantResult], list[Difference]]:
    """The variants come in order: the reliable ones by lap time, and then the others by laps finished."""
    samples = {name: _samples(seeds, trials) for name, seeds in results.items() if seeds}
    variants = [
        VariantResult(
            name,
            runs=list(results[name]),
            **{key: _estimate(key, results[name], own[key]) for key in MEASURES},
        )
        for name, own in samples.items()
    ]
    variants.sort(
        key=lambda each: (-min(each.finished.mean or 0, RELIABLE), each.lap_seconds.mean or math.inf)
    )
    tests = []
    for pair in combinations([each.name for each in variants], 2):
        for key in MEASURES:
            first, second = (samples[name][key] for name in pair)
            is_reached = any(getattr(seed, key) is not None for name in pair for seed in results[name])
            if first.values and second.values and is_reached:
                lead = np.mean(second.values) - np.mean(first.values)
                better, worse = pair if (lead <= 0 if key == "finished" else lead >= 0) else pair[::-1]
                is_known = any(getattr(seed, key) is not None for seed in results[better])
                tests.append((key, better, worse, p_value(first.values, *second) if is_known else 1.0))
    adjusted = holm([test[3] for test in tests])
    return variants, [Difference(*test[:3], p, p < LEVEL) for test, p in zip(tests, adjusted, strict=True)]


def first_reliable(steps: np.ndarray, finished: np.ndarray) -> int | None:
    """Where a learning curve first reaches RELIABLE, between its points on a logarithmic axis."""
    if not (finished >= RELIABLE).any():
        return None
    reached = int((finished >= RELIABLE).argmax())
    around = slice(max(reached - 1, 0), reached + 1)
    return round(math.exp(np.interp(RELIABLE, finished[around], np.log(steps[around]))))


def _samples(seeds: Sequence[SeedResult], trials: int) -> dict[str, _Sample]:
    steps = [math.log10(each.steps_to_reliable or each.steps or 1) for each in seeds]
    return {
        "finished": _Sample([each.finished for each in seeds], 100 / trials),
        "lap_seconds": _Sample(
            [each.lap_seconds for each in seeds if each.lap_seconds], 1 / STEP_HZ / trials**0.5
        ),
        "steps_to_reliable": _Sample(steps, 1 / POINTS_PER_DECADE / 2),
    }


def _estimate(measure: str, seeds: Sequence[SeedResult], sample: _Sample) -> Estimate:
    if not (count := sum(getattr(each, measure) is not None for each in seeds)):
        return Estimate(None, None, None, 0)
    figures = np.array([np.mean(sample.values), *(interval(*sample) if sample.values[1:] else ())])
    if measure == "steps_to_reliable":
        figures = (10 ** figures.clip(0, 12)).round()
    mean, *ends = figures.clip(0, 100 if measure == "finished" else None).round(3).tolist()
    low, high = ends or (None, None)
    return Estimate(mean, low, high, count)
