"""Trains in the built-in simulator, and races with DeepRacer's own car in its own worlds in Gazebo.

    ./run setup gazebo
    ./run tracks download WORLD...
    ./run shell python benchmarks/transfer.py default pretrained objects fine_tuned cloud --cloud run.env

Trials start from rest, spread round the lap, and have no resets. benchmarks/record.py measures racing speed.
"""

import argparse
import tempfile
from pathlib import Path

from command import HERE, racecar, train

WORLDS = (
    *("reInvent2019_track", "reinvent_wood", "reinvent_concrete", "Canada_Training"),
    *("2022_summit_speedway", "2022_reinvent_champ", "2024_reinvent_champ", "caecer_loop"),
)
OUR_TRIALS = 100


def race(label: str, model: object, trials: int, *options: object) -> int:
    """Print the laps on both simulators, and return how many were clean in Gazebo."""
    ours, theirs = (
        racecar(
            *("evaluate", model, "--simulator", simulator, "--trials", count),
            *("--spread-starts", "--resets", 0, "--seed", 100, *options),
        )["cars"][0]["summary"]
        for simulator, count in (("builtin", OUR_TRIALS), ("gazebo", trials))
    )
    here, there = (laps["median_lap_seconds"] or float("nan") for laps in (ours, theirs))
    print(
        f"{label}: Gazebo {theirs['clean']} of {trials} at {there:.2f} s; "
        f"built-in {ours['clean']} of {OUR_TRIALS} at {here:.2f} s; {there / here - 1:+.1%}",
        flush=True,
    )
    return theirs["clean"]


def trained(folder: Path, *options: object) -> str:
    run = train(folder, *options)
    print(f"  trained for {run['seconds']:.0f} s and {run['steps']:,} steps", flush=True)
    return run["run"]


def default(folder: Path, asked: argparse.Namespace) -> None:
    for world in asked.worlds:
        race(world, trained(folder / world, "--track", world), asked.trials)


def pretrained(folder: Path, asked: argparse.Namespace) -> None:
    options = "--out", folder / "pretrained"
    clean = sum(race(x, "pretrained", asked.trials, "--track", x, *options) for x in asked.worlds)
    print(f"pretrained: {clean} of {asked.trials * len(asked.worlds)} laps in Gazebo")


def objects(folder: Path, asked: argparse.Namespace) -> None:
    for race_type in ("OBJECT_AVOIDANCE", "HEAD_TO_BOT"):
        options = "--race-type", race_type
        run = trained(folder / race_type, "--track", "reInvent2019_wide", *options, "--steps", 3_000_000)
        race(race_type, run, asked.trials, *options)


def fine_tuned(folder: Path, asked: argparse.Namespace) -> None:
    options = "--model-metadata", HERE / "racing.json", "--reward", "lap-time", "--steps", 1_000_000
    parent = trained(folder / "fast", "--track", "reInvent2019_track", *options)
    race("before", parent, asked.trials)
    child = trained(folder / "tuned", "--from", parent, "--simulator", "gazebo", "--steps", 8000)
    race("after", child, asked.trials, "--checkpoint", "last")


def cloud(folder: Path, asked: argparse.Namespace) -> None:
    race("DeepRacer-for-Cloud", trained(folder / "cloud", "--params", asked.cloud), asked.trials)


BENCHMARKS = {each.__name__: each for each in (default, pretrained, objects, fine_tuned, cloud)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="+", choices=BENCHMARKS)
    parser.add_argument("--worlds", nargs="+", default=WORLDS)
    parser.add_argument("--trials", type=int, default=20, help="in Gazebo")
    parser.add_argument("--cloud", type=Path, help="the run.env among DeepRacer-for-Cloud's default files")
    parser.add_argument("--keep", type=Path, help="a folder for the runs, which are otherwise deleted")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in given.names:
            BENCHMARKS[name](given.keep or Path(scratch), given)
