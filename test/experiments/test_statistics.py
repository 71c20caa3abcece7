"""The verdicts of a comparison, on distributions whose truth is known."""

import numpy as np
import pytest

from racecar_rl.experiments.statistics import holm, interval, p_value
from racecar_rl.experiments.verdict import SeedResult, first_reliable, judge


def seeds(random, count=5, failing=0.03, lap=9.0, steps=60_000):
    """Finish rates are skewed and bounded, and some seeds never become reliable."""
    finished = 100 - random.binomial(100, random.beta(1, 1 / failing - 1, count))
    needed = steps * random.lognormal(0, 0.6, count)
    return [
        SeedResult(
            0, "", 200_000, 0, float(share), random.normal(lap, 0.1), round(n) if n < 200_000 else None
        )
        for share, n in zip(finished, needed, strict=True)
    ]


def real_differences(**variants):
    return {(each.measure, each.better) for each in judge(variants, 100)[1] if each.is_real}


def test_published_values():
    """Student's sleep data, as R's t.test reports them, and R's p.adjust."""
    first = [0.7, -1.6, -0.2, -1.2, -0.1, 3.4, 3.7, 0.8, 0.0, 2.0]
    second = [1.9, 0.8, 1.1, 0.1, -0.1, 4.4, 5.5, 1.6, 4.6, 3.4]
    assert p_value(first, second) == pytest.approx(0.07939, abs=1e-5)
    assert interval(np.subtract(first, second)) == pytest.approx((-2.4598858, -0.7001142))
    assert holm([0.01, 0.04, 0.03, 0.5]) == pytest.approx([0.04, 0.09, 0.09, 0.5])


@pytest.mark.parametrize(("variants", "count"), [("ab", 5), ("ab", 2), ("abc", 3)])
def test_equal_variants_are_called_different_in_at_most_one_repeat_of_twenty(variants, count):
    random = np.random.default_rng(0)
    alarms = [bool(real_differences(**{name: seeds(random, count) for name in variants})) for _ in range(300)]
    assert np.mean(alarms) <= 0.05


@pytest.mark.parametrize(
    ("measure", "worse"),
    [("lap_seconds", {"lap": 9.4}), ("finished", {"failing": 0.9}), ("steps_to_reliable", {"steps": 10**7})],
)
def test_a_worse_variant_is_found(measure, worse):
    random = np.random.default_rng(0)
    found = [
        real_differences(bad=seeds(random, **worse), good=seeds(random, steps=20_000)) for _ in range(40)
    ]
    assert np.mean([(measure, "good") in each for each in found]) > 0.85


def test_seeds_that_agree_exactly_prove_no_small_difference():
    def same(finished):
        return [SeedResult(k, "", 10, 0, finished, 9.0, None) for k in range(3)]

    assert not real_differences(a=same(100.0), b=same(99.0))
    assert real_differences(a=same(100.0), b=same(50.0)) == {("finished", "a")}
    assert not real_differences(a=same(100.0)[:1], b=same(0.0))


def test_the_first_reliable_step_lies_between_the_curves_points():
    steps = np.array([100, 10_000, 20_000, 40_000])
    assert first_reliable(steps, np.array([80, 100, 0, 100])) == 1000
    assert first_reliable(steps, np.array([95, 0, 0, 0])) == 100
    assert first_reliable(steps, np.array([0, 85, 0, 89])) is None
