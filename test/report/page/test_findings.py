import numpy as np
import pytest

from racecar_rl.report.page import findings
from racecar_rl.report.page.actions import action_use
from racecar_rl.report.page.circuit import Circuit
from racecar_rl.report.page.lap import Comparison
from racecar_rl.settings.actions import ContinuousActions, DiscreteActions
from racecar_rl.settings.objects import ObjectOptions
from support.traces import drive, driving
from support.tracks import square

TRACK = square()
"""40 m, with bends at 5, 15, 25 and 35 m."""
CIRCUIT = Circuit(TRACK)
EMPTY = ObjectOptions()
THREE = DiscreteActions(((-15.0, 2.0), (0.0, 2.0), (15.0, 2.0)))


def ending_at(arcs):
    return driving([drive(TRACK, start=arc - 2, until=2) for arc in arcs])


def test_the_bend_where_most_episodes_end_is_named():
    finding = findings.worst_bend(ending_at([26] * 14 + [6, 16, 36] * 2), CIRCUIT, EMPTY)
    assert finding.headline == "Most incidents on drawn are at bend 3."
    assert (
        "Of 20 in the latest 20 episodes, 14 were in or just after bend 3 (left, waypoints" in finding.detail
    )


def test_bends_are_numbered_in_the_direction_of_driving():
    backwards = driving([drive(TRACK.reversed(), start=4, until=2)] * 10)
    assert "bend 1 (right" in findings.worst_bend(backwards, Circuit(TRACK, reverse=True), EMPTY).detail


def test_no_bend_is_blamed_for_chance():
    random = np.random.default_rng(0)
    blamed = [findings.worst_bend(ending_at(random.uniform(0, 40, 12)), CIRCUIT, EMPTY) for _ in range(100)]
    assert sum(map(bool, blamed)) <= 5
    assert findings.worst_bend(ending_at([26, 26]), CIRCUIT, EMPTY) is None
    assert findings.worst_bend(driving([drive(TRACK)] * 10), CIRCUIT, EMPTY) is None


def laps_paid(pay, count=12):
    return driving([drive(TRACK, speed=speed, pay=pay(speed)) for speed in np.linspace(1, 2, count)])


def test_a_reward_for_each_step_pays_slow_laps_more():
    finding = findings.slow_laps_pay(laps_paid(lambda speed: 1.0))
    assert "slowest third of 12 laps took 35.33 s and earned 530" in finding.detail
    assert "fastest third took 21.57 s and earned 324" in finding.detail


@pytest.mark.parametrize("power", [0.9, 1, 2])
def test_a_reward_for_progress_does_not(power):
    assert findings.slow_laps_pay(laps_paid(lambda speed: speed**power)) is None


def test_noise_and_few_laps_say_nothing_of_slow_laps():
    random = np.random.default_rng(0)
    noisy = (laps_paid(lambda speed: speed * random.uniform(0.2, 2)) for _ in range(50))
    assert sum(bool(findings.slow_laps_pay(laps)) for laps in noisy) <= 2
    assert findings.slow_laps_pay(laps_paid(lambda speed: 1.0, count=5)) is None


@pytest.mark.parametrize(("pay", "found"), [(-1.0, True), (1.0, False)])
def test_a_cost_for_each_step_pays_for_leaving_the_road(pay, found):
    episodes = driving([drive(TRACK, pay=pay), drive(TRACK, until=6, pay=pay)] * 10)
    assert bool(findings.failing_pays(episodes)) is found


def test_a_collapse_is_found_but_not_learning_or_luck():
    lap, crash = drive(TRACK, speed=4), drive(TRACK, until=1)
    finding = findings.got_worse(driving([lap] * 60 + [lap, crash, crash, crash] * 10))
    assert "40 of its best 40 episodes in a row, and 10 of the last 40" in finding.detail
    assert findings.got_worse(driving([crash] * 50 + [lap] * 50)) is None
    for luck in np.random.default_rng(0).random((10, 300)):
        assert findings.got_worse(driving([lap if each < 0.5 else crash for each in luck])) is None


@pytest.mark.parametrize(
    ("steer", "headline"),
    [
        ([0, 15], "1 of 3 actions is never used."),
        ([-15] + [0, 15] * 200, "1 of 3 actions is almost never used."),
        ([-15] + [0, 15] * 10, None),
    ],
)
def test_an_unused_action_is_named(steer, headline):
    finding = findings.unused_actions(action_use(driving([drive(TRACK, steer=steer)] * 2), THREE))
    assert (finding and finding.headline) == headline
    assert not finding or finding.detail.startswith("-15° at 2 m/s: chosen in ")


def test_no_action_is_called_unused_on_little_evidence_or_from_the_wrong_space():
    assert findings.unused_actions(action_use(driving([drive(TRACK, until=5)]), THREE)) is None
    use = action_use(driving([drive(TRACK, steer=[0, 7])] * 2), THREE)
    assert (use.declared, use.space.choices) == (False, ((0, 2), (7, 2)))
    assert findings.unused_actions(use) is None


@pytest.mark.parametrize(("top", "found"), [(4.0, True), (2.1, False)])
def test_unused_speeds_of_a_continuous_space(top, found):
    use = action_use(driving([drive(TRACK)] * 4), ContinuousActions((-30, 1), (30, top)))
    assert bool(findings.unused_speeds(use)) is found


@pytest.mark.parametrize(
    ("speed", "top", "until", "found"),
    [(2, 2, None, True), (2, 3, None, False), (2, 2, 30, False), (4, 4, None, False)],
    ids=["flat out", "speed to spare", "leaves the road", "no faster car"],
)
def test_a_car_that_laps_flat_out_could_use_faster_actions(speed, top, until, found):
    latest = driving([drive(TRACK, speed=speed), drive(TRACK, speed=speed, until=until)] * 10)
    assert (
        bool(findings.flat_out(latest, action_use(latest, ContinuousActions((-30, 1), (30, top))))) is found
    )


@pytest.mark.parametrize(
    ("losses", "found"),
    [([0.1, 0.9, 0.1, 0.1], True), ([0.5, 0.6, 0.5, 0.5], False), ([0, 0.1, 0, 0], False)],
)
def test_a_bend_is_costly_only_if_it_stands_out(losses, found):
    finding = findings.costly_bend(Comparison(None, None, None, np.array(losses), None), CIRCUIT)
    assert (finding and finding.headline) == (
        "The fastest lap of drawn loses most at bend 2." if found else None
    )
