"""Measures how many steps a second Gazebo makes, with DeepRacer's car in its reinvent_base world.

    ./run setup gazebo
    ./run tracks download reinvent_base
    ./run shell python benchmarks/gazebo.py

Run it on an otherwise idle machine.
"""

import time

import numpy as np
from command import BASE

from racecar_rl.settings.sensors import Sensor
from racecar_rl.sim.choose import open_simulator
from racecar_rl.sim.interface import COMMAND, POSE, CarSpec, Mode, Scene
from racecar_rl.track.load import load_track

STEPS = 300


def step_rate(sensors: tuple[Sensor, ...]) -> tuple[float, float]:
    """Gazebo's steps a second with one car, and the seconds that it took to start."""
    command, nothing = np.zeros((1, 1), COMMAND), np.zeros((1, 0), POSE)
    command[["mode", "x", "y", "speed", "steering"]] = Mode.PLACE, 3, 1, 1, 0.4
    with open_simulator("gazebo") as gazebo, gazebo.running():
        start = time.monotonic()
        gazebo.load("benchmark", Scene((load_track(BASE[1]),), cars=(CarSpec(sensors=sensors),)))
        gazebo.step("benchmark", command, nothing)
        ready = time.monotonic()
        command["mode"] = Mode.DRIVE
        for _ in range(STEPS):
            gazebo.step("benchmark", command, nothing)
        return STEPS / (time.monotonic() - ready), ready - start


if __name__ == "__main__":
    for sensors in ((), (Sensor.CAMERA,), (Sensor.STEREO, Sensor.LIDAR), (Sensor.COLOUR,)):
        rate, start_up = step_rate(sensors)
        print(f"{', '.join(sensors) or 'no sensors'}: {rate:.0f} steps/s, after {start_up:.1f} s")
