"""Measures the figures of docs/gazebo.md.

    ./run setup gazebo
    ./run tracks download reinvent_base
    ./run shell python benchmarks/gazebo.py transfer response looks speed

Run it on an otherwise idle machine.
"""

import argparse
import itertools
import math
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from command import BASE, TWO_SPEEDS, racecar, train

from racecar_rl.sim.choose import open_simulator
from racecar_rl.sim.interface import COMMAND, POSE, STEP_HZ, CarSpec, Mode, Reading, Scene, Sensor, Simulator
from racecar_rl.track.load import load_track
from racecar_rl.track.track import Track

SIMULATORS = ("builtin", "gazebo")
VERSIONS = (4, 5, 6)


def transfer(options: argparse.Namespace) -> None:
    """Train on the built-in simulator alone, then race on both. The target is 18 laps, within 15 %."""
    for seed in options.seeds:
        with tempfile.TemporaryDirectory() as folder:
            run = train(
                Path(folder), *BASE, *TWO_SPEEDS, "--randomise", "--seconds", options.seconds, "--seed", seed
            )
            race, medians = ("evaluate", run["run"], "--trials", 20, "--spread-starts", "--resets", 0), []
            for simulator in SIMULATORS:
                laps = racecar(*race, "--simulator", simulator)["cars"][0]["summary"]
                medians.append(laps["median_lap_seconds"] or math.nan)
                print(
                    f"seed {seed}, {simulator}: {laps['clean']} of 20 laps, median {medians[-1]:.2f} s",
                    flush=True,
                )
            print(f"seed {seed}: Gazebo's lap time differs by {medians[1] / medians[0] - 1:+.1%}", flush=True)


def response(options: argparse.Namespace) -> None:
    """The errors one second after a step: of speed from rest, and of steering at a steady speed."""
    field = Track("field", np.array([[0.0, 0, 0, 30, 0, -30], [60, 0, 60, 30, 60, -30]]))

    def ends(simulator: Simulator) -> np.ndarray:
        step, states = stepper(simulator, field, *map(CarSpec, VERSIONS)), []
        for steering_deg, speed in itertools.product((0, 10, 20, 30), (1, 2, 3, 4)):
            step(Mode.PLACE, x=20)
            step(Mode.DRIVE, 2 * STEP_HZ * bool(steering_deg), speed=speed)
            states.append(
                step(Mode.DRIVE, STEP_HZ, speed=speed, steering=math.radians(steering_deg)).state[0]
            )
        return np.array(states)

    calibrated, wheeled = on_both(ends)
    error = {name: wheeled[name] - calibrated[name] for name in calibrated.dtype.names}
    errors = {
        "position (m)": np.hypot(error["x"], error["y"]),
        "heading (deg)": np.degrees(np.arccos(np.cos(error["yaw"]))),
        "speed (m/s)": np.abs(error["speed"]),
        "yaw rate (rad/s)": np.abs(error["yaw_rate"]),
    }
    for car, version in enumerate(VERSIONS):
        figures = (f"{name} {x[:, car].mean():.3f} / {x[:, car].max():.3f}" for name, x in errors.items())
        print(f"version {version}, mean / largest error:", "; ".join(figures))


def looks(options: argparse.Namespace) -> None:
    track = load_track(BASE[1])

    def frames(simulator: Simulator) -> np.ndarray:
        step, seen = stepper(simulator, track, CarSpec(sensors=(Sensor.CAMERA,))), []
        for arc in np.linspace(0, track.length, 50, endpoint=False):
            (x, y), ahead = track.points_at(np.array([arc, arc + 0.1]))[:, :2]
            reading = step(Mode.PLACE, x=x, y=y, yaw=math.atan2(ahead[1] - y, ahead[0] - x))
            seen.append(reading.observations[0][Sensor.CAMERA].astype(int))
        return np.array(seen)

    difference = np.abs(np.subtract(*on_both(frames)))
    print(
        f"50 frames differ by {difference.mean():.2f} grey levels; {(difference > 10).mean():.1%} by over 10"
    )


def speed(options: argparse.Namespace) -> None:
    for sensors in ((), (Sensor.CAMERA,), (Sensor.STEREO, Sensor.LIDAR), (Sensor.COLOUR,)):
        rate, start_up = step_rate(sensors)
        print(f"{', '.join(sensors) or 'no sensors'}: {rate:.0f} steps/s, after {start_up:.1f} s")


def step_rate(sensors: tuple[Sensor, ...]) -> tuple[float, float]:
    """Gazebo's steps a second with one car, and the seconds that it took to start."""
    track = load_track(BASE[1])
    with open_simulator("gazebo") as simulator:
        start, step = time.monotonic(), stepper(simulator, track, CarSpec(sensors=sensors))
        step(Mode.PLACE, x=3, y=1)
        ready = time.monotonic()
        step(Mode.DRIVE, 300, speed=1, steering=0.4)
        return 300 / (time.monotonic() - ready), ready - start


def on_both(measure: Callable[[Simulator], np.ndarray]) -> list[np.ndarray]:
    with open_simulator("builtin") as builtin, open_simulator("gazebo") as gazebo:
        return [measure(builtin), measure(gazebo)]


def stepper(simulator: Simulator, track: Track, *cars: CarSpec) -> Callable[..., Reading | None]:
    """Loads a scene, and returns a function that repeats one command for every car."""

    def step(mode: Mode, times: int = 1, **fields: float) -> Reading | None:
        commands, reading = np.zeros((1, len(cars)), COMMAND), None
        for name, value in {"mode": mode, **fields}.items():
            commands[name] = value
        for _ in range(times):
            reading = simulator.step("benchmark", commands, np.zeros((1, 0), POSE))
        return reading

    simulator.load("benchmark", Scene((track,), cars=cars))
    simulator.unpause()
    return step


BENCHMARKS = {each.__name__: each for each in (transfer, response, looks, speed)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="+", choices=BENCHMARKS)
    parser.add_argument("--seconds", type=float, default=120, help="of training, for transfer")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    options = parser.parse_args()
    for name in options.names:
        BENCHMARKS[name](options)
