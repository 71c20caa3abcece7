"""Measures how GCG learns to lap through a car's topics alone, for benchmarks/gcg.md.

    ./run shell python benchmarks/gcg_topics.py [--laps N] [--keep FOLDER] [--real-time-factor N] OPTIONS

OPTIONS are those of `racecar train`. The simulator runs freely, `gcg_driver` explores in it, and a trainer
reads the driver's files. No service is called, so the car must get itself back after every crash. Then
`policy_driver` races the last checkpoint from the camera, while `rollout_recorder` watches.
"""

import signal
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from os import environ
from pathlib import Path
from typing import Any

import click
import numpy as np

from racecar_rl.cli.options import with_options
from racecar_rl.console import wait_for
from racecar_rl.race.status import Status
from racecar_rl.ros.environment import executable, node_environment
from racecar_rl.settings.training import TrainingSettings
from racecar_rl.store.local import LocalStore
from racecar_rl.store.rollouts import PURPOSES, Episode, Purpose, Rollouts
from racecar_rl.training.run_setup import open_for_training
from racecar_rl.training.runner import train

DEFAULTS = {"algorithm": "gcg", "collect": "apart", "track": "reinvent_base", "final_video": False}
DEFAULTS |= {"min_eval_trials": 1, "worker_timeout": 300}
PART_STEPS = 1000


@contextmanager
def node(name: str, logs: Path, **parameters: object) -> Iterator[subprocess.Popen[bytes]]:
    words = [word for key, value in parameters.items() for word in ("-p", f"{key}:={value}")]
    with (
        (logs / f"{name}.log").open("w") as log,
        subprocess.Popen([str(executable(name)), "--ros-args", *words], stdout=log, stderr=log) as process,
    ):
        try:
            yield process
        finally:
            process.send_signal(signal.SIGINT)


def episodes_in(folder: Path, *purposes: Purpose) -> list[Episode]:
    """In the order in which they were driven."""
    files = (file for purpose in purposes for file in Rollouts(LocalStore(folder), purpose).news())
    return sorted((each for file in files for each in file), key=lambda each: each.infos["wall_clock"][0])


def in_words(episodes: list[Episode]) -> str:
    laps = [np.ptp(each.infos["wall_clock"]) for each in episodes if each.infos["lap_done"][-1]]
    crashes = sum(each.ending == "crash" for each in episodes)
    return f"{len(laps)} laps, median {np.median(laps) if laps else np.nan:.2f} s; {crashes} crashes"


def report_learning(run: Path, said: str) -> None:
    """Times are the simulator's, which is how long a real car would take."""
    training, driven = episodes_in(run, "training"), episodes_in(run, *PURPOSES)
    starts = np.cumsum([0] + [each.steps for each in training[:-1]])
    for first in range(0, starts[-1] + 1, PART_STEPS):
        part = [each for each, at in zip(training, starts, strict=True) if first <= at < first + PART_STEPS]
        print(f"episodes that start from step {first}: {in_words(part)}")
    stamps = (
        np.array([each.infos["wall_clock"][[0, -1]] for each in driven]) - driven[0].infos["wall_clock"][0]
    )
    if laps := [n for n, each in enumerate(driven) if each.infos["status"][-1] == Status.LAP_COMPLETE]:
        steps = sum(each.steps for each in driven[: laps[0] + 1])
        print(f"first lap: after {steps} steps and {stamps[laps[0], 1]:.0f} s")
    gaps = (stamps[1:, 0] - stamps[:-1, 1])[[each.ending == "crash" for each in driven[:-1]]]
    print(f"{len(gaps)} recoveries: median {np.median(gaps):.1f} s, longest {gaps.max():.1f} s")
    print(f"{said.count('Put it there')} calls for help, and {said.count('Stopped the car')} faults")
    print(f"{stamps[-1, 1]:.0f} s in all, of which {gaps.sum():.0f} s were recoveries", flush=True)


@click.command()
@click.option("--laps", default=10)
@click.option("--keep", help="A folder for the run and the nodes' logs.")
@click.option("--real-time-factor", default=10.0)
@with_options(TrainingSettings)
def main(laps: int, keep: str | None, real_time_factor: float, flags: dict[str, Any]) -> None:
    environ.update(node_environment(own_domain=True))
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(keep or scratch)
        run, raced = folder / "run", folder / "raced"
        with open_for_training(DEFAULTS | flags | {"out": run}) as job:
            track = job.settings.track[0]
            world = {"free_running": True, "track": track, "wait_for_commands": True}
            world |= {"real_time_factor": real_time_factor}
            with node("simulator", folder, **world), node("gcg_driver", folder, run=run):
                train(job)
        report_learning(run, (folder / "gcg_driver.log").read_text())

        def is_over() -> bool:
            episodes = episodes_in(raced, *PURPOSES)
            return len(episodes) >= laps or any(each.ending == "crash" for each in episodes)

        with (
            node("simulator", folder, **world),
            node("rollout_recorder", folder, track=track, out=raced),
            node("policy_driver", folder, model=run, checkpoint="last"),
        ):
            wait_for(f"{laps} laps", is_over, job.settings.worker_timeout, 2.0)
        print(f"policy_driver: {in_words(episodes_in(raced, *PURPOSES)[:laps])}")


if __name__ == "__main__":
    main()
