"""Measures the built-in simulator's camera rate, and how a race's step scales.

    ./run tracks download reinvent_base
    ./run shell python benchmarks/simulator.py camera scaling

Run it on an otherwise idle machine.
"""

import argparse
import time
import tracemalloc
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from racecar_rl.race.env import RaceEnv, Steps
from racecar_rl.race.rewards.builtin import BuiltinReward
from racecar_rl.race.rules import Rules
from racecar_rl.settings.sensors import Sensor
from racecar_rl.sim.builtin import BuiltinSimulator
from racecar_rl.sim.interface import COMMAND, POSE, CarSpec, Mode, Scene
from racecar_rl.track.load import load_track
from racecar_rl.track.track import Track

CARS, SEGMENT_STEPS = 128, 32
"""As in training."""


class Scaling(NamedTuple):
    """Each figure but the first is a ratio to the plain case, for one car."""

    step_us: float
    ten_times_cars: float
    ten_times_waypoints: float
    memory_ten_times_cars: float


def camera_rate(
    track: Track,
    seconds: float = 2.0,
    cars: int = 512,
    sensor: Sensor = Sensor.CAMERA,
    randomise: bool = False,
) -> float:
    """Steps a second of the simulator alone, by the wall clock, with cars that drive all round a track.

    Choosing their steering is not timed.
    """
    (simulator := BuiltinSimulator()).unpause()
    simulator.load("camera", Scene((track,), cars, (CarSpec(sensors=(sensor,)),), randomise=randomise))
    commands, objects = np.zeros((cars, 1), COMMAND), np.zeros((cars, 0), POSE)
    arcs = np.linspace(0, track.length, cars, endpoint=False)
    here, ahead = (track.points_at(arcs + offset)[:, None, :2] @ (1, 1j) for offset in (0.0, 0.01))
    commands["mode"], commands["episode"][:, 0] = Mode.PLACE, range(cars)
    commands["x"], commands["y"], commands["yaw"] = here.real, here.imag, np.angle(ahead - here)
    state = simulator.step("camera", commands, objects).state

    commands["mode"], commands["speed"], steps, spent = Mode.DRIVE, 1.0, 0, 0.0
    while spent < seconds:
        commands["steering"] = _steering(track, state)
        start = time.perf_counter()
        state = simulator.step("camera", commands, objects).state
        steps, spent = steps + cars, spent + time.perf_counter() - start
    return steps / spent


def scaling(track: Track, rounds: int = 15) -> Scaling:
    """Of a race's step with the training camera and reward: the least CPU time of rounds taken in turn."""
    races = [_race(track, CARS), _race(track, 10 * CARS), _race(subdivided(track, 10), CARS)]
    plain, crowded, detailed = np.min([[race() for race in races] for _ in range(rounds)], axis=0).tolist()
    memory = _peak_bytes(track, 10 * CARS) / _peak_bytes(track, CARS) / 10
    return Scaling(plain * 1e6, crowded / plain, detailed / plain, memory)


def subdivided(track: Track, times: int) -> Track:
    """The same road, with so many times the waypoints."""
    old = np.arange(len(track.rows))
    new = np.arange(old[-1] * times + 1) / times
    return replace(track, rows=np.column_stack([np.interp(new, old, column) for column in track.rows.T]))


def _steering(track: Track, cars: np.ndarray) -> np.ndarray:
    """Radians, towards the centre line half a metre on."""
    position = cars["x"] + 1j * cars["y"]
    arcs = track.arc[np.abs(position - track.centre @ (1, 1j)).argmin(axis=1)]
    target = track.points_at((arcs + 0.5) % track.length)[:, None, :2] @ (1, 1j)
    return np.angle((target - position) * np.exp(-1j * cars["yaw"]))


def _race(track: Track, cars: int) -> Callable[[], float]:
    """A function that drives and scores one segment, and returns the CPU seconds of one car's step."""
    (simulator := BuiltinSimulator()).unpause()
    spec, reward = CarSpec(sensors=(Sensor.POOLED_CAMERA,)), BuiltinReward("progress", [track])
    env = RaceEnv(simulator, "race", [track], Rules(start_advance=0.382), cars, [spec])
    env.reset()
    controls = np.random.default_rng(0).uniform((-30, 1), (30, 2), (SEGMENT_STEPS, cars, 1, 2))

    def segment() -> float:
        start = time.thread_time()
        reward(Steps.stack([env.step(step) for step in controls]))
        return (time.thread_time() - start) / SEGMENT_STEPS / cars

    return segment


def _peak_bytes(track: Track, cars: int) -> int:
    """Of a race and one segment, without the track's texture, which all its cars share."""
    _race(track, 1)
    tracemalloc.start()
    _race(track, cars)()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="+", choices=("camera", "scaling"))
    parser.add_argument("--track", default="reinvent_base", type=load_track)
    options = parser.parse_args()
    if "camera" in options.names:
        for sensor in (Sensor.CAMERA, Sensor.POOLED_CAMERA):
            rates = (camera_rate(options.track, sensor=sensor, randomise=on) for on in (False, True))
            print("{}: {:,.0f} steps/s; randomised, {:,.0f}".format(sensor, *rates), flush=True)
    if "scaling" in options.names:
        print(*(f"{name}: {x:.2f}" for name, x in scaling(options.track)._asdict().items()), sep="\n")
