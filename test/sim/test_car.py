from math import cos, exp, pi, radians, sin, tan

import numpy as np
import pytest
from pytest import approx

from racecar_rl.sim.interface import CarSpec, Mode
from support.contract import ROAD, poses
from support.tracks import straight

FIELD = straight(14, width=10)
FITTED = {  # tau_s, tau_r, gain, tau_v, accel, brake, L, K, a_lat, l_p
    4: (0.527, 0.001, 1.000, 0.185, 3.04, 3.26, 0.220, 0.004, 2.94, 0.204),
    5: (0.102, 0.040, 0.993, 0.189, 2.52, 4.01, 0.251, 0.100, 3.74, 0.177),
    6: (0.131, 0.069, 0.998, 0.027, 9.09, 8.27, 0.229, 0.009, 4.35, 0.211),
}


def fitted_path(actions, tau_s, tau_r, gain, tau_v, accel, brake, wheelbase, k, a_lat, l_p):
    """The equations as they were fitted: the logged point and heading, with that point starting at zero."""
    h, x = 1 / 60, -l_p
    y = psi = delta = v = r = 0.0
    for steer, speed in actions:
        for _ in range(4):
            delta += (steer - delta) * (1 - exp(-h / tau_s))
            v += min(max((gain * speed - v) * (1 - exp(-h / tau_v)), -brake * h), accel * h)
            most = a_lat / max(v, 0.05)
            r += (min(max(v * tan(delta) / (wheelbase + k * v**2), -most), most) - r) * (1 - exp(-h / tau_r))
            x, y, psi = x + h * v * cos(psi + r * h / 2), y + h * v * sin(psi + r * h / 2), psi + r * h
        yield x + l_p * cos(psi), y + l_p * sin(psi), psi, v


@pytest.mark.parametrize(("version", "fit"), [(2, 4), (3, 4), (4, 4), (5, 5), (6, 6)])
def test_an_older_car_follows_its_fitted_equations(stage_with, version, fit):
    held = [(30, 1), (30, 4), (25, 0.5), (-30, 0.1), (30, 1.2), (30, 3), (10, 0.6), (-20, 1.5)]
    actions = [(radians(degrees), speed) for degrees, speed in held for _ in range(8)]
    stage = stage_with(tracks=(FIELD,), cars=(CarSpec(f"deepracer-v{version}"),))
    stage.place(7 - 0.14, 0)
    for (steer, speed), (x, y, psi, v) in zip(actions, fitted_path(actions, *FITTED[fit]), strict=True):
        car = stage.step(Mode.DRIVE, steering=steer, speed=speed).state[0, 0]
        nose = car["x"] + 0.14 * cos(car["yaw"]) - 7, car["y"] + 0.14 * sin(car["yaw"])
        assert (*nose, car["yaw"], car["speed"]) == approx((x, y, (psi + pi) % (2 * pi) - pi, v), abs=1e-9)


def test_version_1_drives_at_three_tenths_of_its_command(stage_with):
    stage = stage_with(cars=(CarSpec("deepracer-v1"), CarSpec("deepracer-v2")))
    stage.place()
    assert stage.step(Mode.DRIVE, 45, speed=2).state["speed"][0] == approx([0.6, 2], abs=1e-4)


def test_steering_and_speed_have_limits(stage_with):
    stage = stage_with(tracks=(FIELD,), worlds=2, cars=(CarSpec("deepracer-v6"),))
    stage.place(7, 0)
    most, beyond = poses(stage.step(Mode.DRIVE, 15, steering=[[radians(30)], [1.5]], speed=[[4], [50]]))
    assert np.array_equal(most, beyond)


def test_walls_stop_the_car(stage_with):
    stage = stage_with(worlds=4)
    stage.place(5, 0, np.arange(4)[:, None] * pi / 2)
    cars = stage.step(Mode.DRIVE, 60, speed=4).state[:, 0]
    x0, y0, x1, y1 = ROAD.field
    assert cars["x"][::2] == approx([x1 - 0.25, x0 + 0.25])
    assert cars["y"][1::2] == approx([y1 - 0.25, y0 + 0.25])
    assert cars["x"][1::2] == approx([5, 5], abs=0.1)
    assert not cars["speed"].any() and not cars["slide"].any()
