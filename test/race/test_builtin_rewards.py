import math

import numpy as np
from pytest import approx

from racecar_rl.race.rewards.builtin import BuiltinReward
from support.scripted import SQUARE, play, scripted_env


def rewards(name, script, steps):
    env = scripted_env(script, resets=1, off_track_penalty=0.1)
    env.reset()
    return BuiltinReward(name, [SQUARE])(play(env, steps))[:, 0, 0]


def test_progress_pays_the_speed_along_the_track_and_nothing_for_being_put_back():
    script = [(0.1, 0, 0), (0.3, 0.2, 0), (0.2, 0.2, 0), (0.3, 0.7, 0), (0.44, 0.25, 0)]
    assert rewards("progress", script, 10) == approx([0, 0, 1.5, 3, -1.5, 1.5 - 13, 0, 0, 0, 1.5], abs=1e-9)


def test_progress_charges_for_wheels_off_the_road():
    script = [(0.1, 0.4, 0), (0.2, 0.5, 0), (0.3, 0.58, 0.3)]  # four wheels on, two, then one
    four, two, one = rewards("progress", script, 5)[2:]
    assert (four, two, one) == approx((1.5, 1.5 - 1.5, 15 * (0.1 - 0.14 * (1 - math.cos(0.3))) - 3))


def test_lap_time_charges_only_for_the_last_wheel_and_an_incident():
    script = [(0.1, 0.4, 0), (0.2, 0.5, 0), (0.3, 0.58, 0.3), (0.4, 0.8, 0.3)]
    progress, lap_time = (np.array(rewards(name, script, 6)[2:]) for name in ("progress", "lap-time"))
    assert lap_time - progress == approx([0, 1.5, 2, 2])


def test_centre_line_pays_three_bands_on_both_sides():
    script = [(1, y, 0) for y in (0.09, -0.11, 0.24, -0.26, 0.49, -0.51, 0.7)]
    assert rewards("centre-line", script, 10) == approx([0, 1, 1, 0.5, 0.5, 0.1, 0.1, 0.001, 0.001, 0])
