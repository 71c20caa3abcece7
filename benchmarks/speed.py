"""Measures us and our peers in turn, and prints each ratio's median and range.

    ./run setup gazebo
    ./run tracks download reinvent_base
    ./run shell python benchmarks/speed.py [NAME...] [--seeds N]

Run it on an otherwise idle machine. Training is on reinvent_base with two_speeds.json and default settings.
A training rate is taken between a run's first row of progress and its last.
"""

import argparse
import functools
import itertools
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import lap_test
import sb3
import simulator
from command import BASE, HERE, TWO_SPEEDS, launch, progress, train

from racecar_rl.evaluation.summary import table
from racecar_rl.parallel.cores import usable_cores
from racecar_rl.policy.kinds import policy_of
from racecar_rl.race.driving import Policy
from racecar_rl.store.lookup import find_model
from racecar_rl.store.run import FINISHED
from racecar_rl.track.load import load_track

LADDER, BELOW = (1, 1.5, 2, 2.5, 3, 4, 6, 8), (0.75, 0.5, 0.25)
"""Seconds of training, up to a cap. The rungs below are for a learner that passes on the first."""
SECONDS = 6
"""Of a run whose rate is measured."""
TIMEOUT = 180


class Figure(NamedTuple):
    label: str
    value: float


class Trained(NamedTuple):
    rate: float
    megabytes: float


def ours(folder: Path, seed: int, *options: object) -> dict[str, Any]:
    return train(folder, *BASE, *TWO_SPEEDS, "--seed", seed, *options)


def rate_of(run: dict[str, Any]) -> float:
    first, *_, last = progress(run)
    return (last["steps"] - first["steps"]) / (last["seconds"] - first["seconds"])


@functools.cache
def trained(folder: Path, seed: int, seconds: float = SECONDS, cars: int = simulator.CARS) -> Trained:
    run = ours(folder, seed, "--seconds", seconds, "--cars", cars)
    return Trained(rate_of(run), run["megabytes"])


def laps(folder: Path, seed: int) -> Iterator[Figure]:
    """The shortest training on the ladder whose last policy passes lap_test.py.

    Each rung is a new run, whose learning rate falls to zero over that time. Start-up and the test are not
    counted for either learner; our own traces, checkpoints and evaluations are. Ours stops only between
    updates, so it may overrun its rung by one. A seed that never passes counts as the cap.
    """

    def racecar_rl(seconds: float) -> Policy:
        run = ours(folder, seed, "--seconds", seconds)
        return policy_of(find_model(run["run"], "last").checkpoint.model)

    threads = sb3.best_threads()
    us = shortest("racecar_rl", racecar_rl)
    peer = shortest(f"Stable-Baselines3 ({threads=})", lambda s: sb3.train(s, seed, sb3.Recipe(), threads))
    capped = (us, peer).count(None)
    us, peer = us or LADDER[-1], peer or LADDER[-1]
    yield Figure("Training to 95 % of laps at 9.2 s (s)", us)
    yield Figure("The same for Stable-Baselines3 (s)", peer)
    yield Figure("Times sooner than Stable-Baselines3", peer / us)
    yield Figure(f"Learners that never passed, counted as {LADDER[-1]} s", capped)


def shortest(name: str, learn: Callable[[float], Policy]) -> float | None:
    def passes(seconds: float) -> bool:
        result = lap_test.race(learn(seconds), load_track(BASE[1]))
        print(f"  {name}, {seconds} s: {result.clean} laps, median {result.median_lap_seconds or 0:.2f} s")
        return lap_test.passes(result)

    seconds = next(filter(passes, LADDER), None)
    return min((seconds, *itertools.takewhile(passes, BELOW))) if seconds == LADDER[0] else seconds


def gazebo(folder: Path, seed: int) -> Iterator[Figure]:
    """Gazebo announces itself on every network, so it gets one of its own."""
    private = ("unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh")
    script = "import gazebo; print(gazebo.step_rate((gazebo.Sensor.CAMERA,))[0])"
    peer = float(output_of(*private, sys.executable, "-c", script))
    training, camera = trained(folder, seed).rate, simulator.camera_rate(load_track(BASE[1]), seconds=1)
    yield Figure("Gazebo's camera steps/s", peer)
    yield Figure("Training steps/s", training)
    yield Figure("Training steps/s, times Gazebo's", training / peer)
    yield Figure("Camera steps/s at 160x120", camera)
    yield Figure("Camera steps/s, times Gazebo's", camera / peer)


def ros(folder: Path, seed: int) -> Iterator[Figure]:
    alone, graph = trained(folder, seed).rate, rate_of(launch(folder, seconds=SECONDS, seed=seed))
    yield Figure("The ROS 2 graph's training steps/s", graph)
    yield Figure("The graph against racecar train (%)", 100 * graph / alone)


def start(folder: Path, seed: int) -> Iterator[Figure]:
    """A one-step run is marked as finished after its first update, which bounds its first step."""
    began = time.time()
    output_of("racecar", "--help")
    helped = time.time()
    updated = Path(ours(folder, seed, "--steps", 1)["run"], FINISHED).stat().st_mtime
    yield Figure("racecar --help (s)", helped - began)
    yield Figure("Command to the end of the first update (s)", updated - helped)


def scaling(folder: Path, seed: int) -> Iterator[Figure]:
    """Memory is the most that a command's processes held together. The long run is made for one seed."""
    plain, crowded = trained(folder, seed), trained(folder, seed, cars=10 * simulator.CARS)
    yield Figure("Training's memory (MB)", plain.megabytes)
    yield Figure("10x cars, training: cost of a step", plain.rate / crowded.rate)
    yield Figure("10x cars, training: memory", crowded.megabytes / plain.megabytes)
    if seed == 0:
        long = trained(folder, seed, seconds=10 * SECONDS)
        yield Figure("10x length, training: cost of a step", plain.rate / long.rate)
        yield Figure("10x length, training: memory (flat is 1)", long.megabytes / plain.megabytes)
    race = simulator.scaling(load_track(BASE[1]), rounds=3)
    yield Figure("10x cars, race alone: cost of a step", race.ten_times_cars)
    yield Figure("10x cars, race alone: memory", 10 * race.memory_ten_times_cars)
    yield Figure("10x waypoints, race alone: cost of a step", race.ten_times_waypoints)


def output_of(*command: str) -> str:
    result = subprocess.run(command, cwd=HERE, capture_output=True, text=True, timeout=TIMEOUT)
    if result.returncode:
        raise SystemExit(result.stderr)
    return result.stdout


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def row(figures: list[Figure]) -> tuple[object, ...]:
    values = [figure.value for figure in figures]
    spread = f"{number(min(values))} to {number(max(values))}"
    return figures[0].label, number(median(values)), spread, len(values)


def hardware() -> str:
    named = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    gigabytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return f"{named[1] if named else os.uname().machine}, {usable_cores()} cores, {gigabytes:.0f} GB"


MEASURES = {each.__name__: each for each in (laps, gazebo, ros, start, scaling)}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"by default, all of {', '.join(MEASURES)}")
    parser.add_argument("--seeds", type=int, default=5, metavar="N")
    options = parser.parse_args()
    if options.seeds < 1:
        parser.error("--seeds must be at least 1")
    if unknown := set(options.names) - MEASURES.keys():
        parser.error(f"there is no measure called {min(unknown)}")
    sys.stdout.reconfigure(line_buffering=True)

    figures = defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch:
        ours(Path(scratch), 0, "--steps", 1)  # compiles kernels
        for seed in range(options.seeds):
            for name in options.names or MEASURES:
                for figure in MEASURES[name](Path(scratch), seed):
                    print(f"seed {seed}: {figure.label}: {number(figure.value)}")
                    figures[figure.label].append(figure)
    titles = ("Measure", "Median", "Range", "Runs")
    print(f"\n{hardware()}\n\n{table(titles, map(row, figures.values()), left=0)}")


if __name__ == "__main__":
    main()
