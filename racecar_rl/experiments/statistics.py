"""Intervals and tests over seeds. A seed is one sample, since the laps of one model are not independent."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import stats

LEVEL = 0.05


def interval(values: Sequence[float], resolution: float = 0.0) -> tuple[float, float]:
    """Student's 95 % interval for the mean, from at least two values."""
    mean, spread = _summary(values, resolution)
    half = float(stats.t.ppf(1 - LEVEL / 2, len(values) - 1)) * spread / math.sqrt(len(values))
    return mean - half, mean + half


def p_value(first: Sequence[float], second: Sequence[float], resolution: float = 0.0) -> float:
    """Welch's test of equal means. With fewer than two values on a side, nothing can be told."""
    if min(len(first), len(second)) < 2:
        return 1.0
    sides = (*_summary(first, resolution), len(first)), (*_summary(second, resolution), len(second))
    return float(stats.ttest_ind_from_stats(*sides[0], *sides[1], equal_var=False).pvalue)


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjusted, so that among all of them together a false difference turns up at most LEVEL of the time."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.sort(p_values) * np.arange(len(order), 0, -1))
    return adjusted.clip(max=1).tolist()


def _summary(values: Sequence[float], resolution: float) -> tuple[float, float]:
    """Seeds that agree exactly do so only to within the measure's resolution."""
    return float(np.mean(values)), max(float(np.std(values, ddof=1)), resolution / 2)
