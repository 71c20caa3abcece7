"""Measures the figures in benchmarks/model_based.md.

    ./run shell python benchmarks/model_based.py laps|first-lap|baseline|pacing|decisions [--seeds N] OPTIONS

OPTIONS are those of `racecar train`. `pacing` and `decisions` need an otherwise idle machine.
"""

import csv
import io
import json
import math
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from statistics import median
from typing import Any

import click
import numpy as np

from racecar_rl.algorithms.model_based.options import MODEL_BASED
from racecar_rl.algorithms.model_free.training import ModelFree
from racecar_rl.cli.options import with_options
from racecar_rl.evaluation.results import LapSummary, TrainingResult
from racecar_rl.evaluation.trials import play
from racecar_rl.policy.kinds import policy_of
from racecar_rl.race.driving import Policy
from racecar_rl.race.env import RaceEnv
from racecar_rl.race.laps import Lap
from racecar_rl.race.rewards.builtin import BuiltinReward
from racecar_rl.settings.training import TrainingSettings
from racecar_rl.sim.builtin import BuiltinSimulator
from racecar_rl.sim.choose import open_simulator
from racecar_rl.sim.conditions import NOMINAL
from racecar_rl.training.collector import LocalCollector
from racecar_rl.training.job import TrainingJob
from racecar_rl.training.logger import Stopwatch
from racecar_rl.training.run_setup import open_for_training
from racecar_rl.training.runner import train
from racecar_rl.video.recorder import Recorder

TRIALS, NEEDED, PACE_SECONDS = 20, 18, 9.0
FEW_SAMPLES = {
    "ppo": {"cars": 2, "segment_steps": 64, "epochs": 10, "batch_size": 64, "lr": 2e-3},
    "sac": {"cars": 1, "segment_steps": 32, "batch_size": 32, "lr": 2e-3, "sac_alpha": 0.1},
}
Flags = dict[str, Any]


@contextmanager
def opened(flags: Flags) -> Iterator[TrainingJob]:
    defaults = {"track": "reinvent_base", "final_video": False, "min_eval_trials": TRIALS}
    with tempfile.TemporaryDirectory() as out, open_for_training(defaults | flags | {"out": out}) as job:
        yield job


def trained(job: TrainingJob, conditions: np.ndarray = NOMINAL) -> TrainingResult:
    name = job.settings.simulator
    opening = nullcontext(BuiltinSimulator(conditions)) if name == "builtin" else open_simulator(name)
    with opening as simulator, Recorder() as recorder:
        return train(job, simulator, recorder)


def raced(job: TrainingJob, policy: Policy, trials: int = TRIALS) -> LapSummary:
    simulator = BuiltinSimulator()
    env = RaceEnv(simulator, "race", job.tracks, replace(job.rules, start_advance=1 / trials), trials)
    with simulator.running():
        played = play(env, [policy], BuiltinReward("progress", job.tracks), trials)
        return LapSummary.of([Lap(trial.rows[:, 0]) for trial in played])


def table(job: TrainingJob, worker: str) -> list[dict[str, float]]:
    text = (job.run.store.get(f"metrics/{worker}/progress.csv") or b"").decode()
    return [{name: float(x) for name, x in row.items()} for row in csv.DictReader(io.StringIO(text))]


def laps(flags: Flags, conditions: np.ndarray) -> None:
    """The final policy's laps, from starts spread round the track."""
    with opened(flags) as job:
        result = trained(job, conditions)
    race = result.evaluation
    pace = f"median {race.median_lap_seconds or math.nan:.2f} s"
    print(f"{result.steps} steps in {result.seconds:.1f} s: {race.completed} of {race.trials} laps, {pace}")


def first_lap(flags: Flags) -> tuple[float, float]:
    """The real steps behind the first checkpoint that laps reliably, and the first that is also fast."""
    with opened({"snapshots": "all", "min_eval_trials": 1} | flags) as job:
        trained(job)
        models = (job.run.load(name).model for name in job.run.checkpoints().values())
        return firsts((model.manifest.steps, raced(job, policy_of(model))) for model in models)


def firsts(races: Iterator[tuple[int, LapSummary]]) -> tuple[float, float]:
    reliable = math.inf
    for steps, race in races:
        if race.completed >= NEEDED:
            reliable = min(reliable, steps)
            if (race.median_lap_seconds or math.inf) <= PACE_SECONDS:
                return reliable, steps
    return reliable, math.inf


def baseline(flags: Flags) -> tuple[float, float]:
    """As `first-lap`, for --algorithm ppo or sac, with the same view and actions."""
    same = {"observation": "state", "hidden_sizes": "64,64", "transfer": False, "steps": 8000}
    with tempfile.NamedTemporaryFile("w", suffix=".json") as metadata:
        print(json.dumps(MODEL_BASED.metadata.to_json()), file=metadata, flush=True)
        with opened(
            same | FEW_SAMPLES[flags["algorithm"]] | flags | {"model_metadata": metadata.name}
        ) as job:
            return firsts(races_of(job))


def races_of(job: TrainingJob) -> Iterator[tuple[int, LapSummary]]:
    algorithm, stride = ModelFree(job, Stopwatch()), job.settings.cars * job.settings.segment_steps
    with Recorder() as recorder, LocalCollector(job, BuiltinSimulator(), recorder) as collector:
        for steps in range(stride, (job.settings.steps or 0) + 1, stride):
            algorithm.update(collector.collect(algorithm.exploration_policy())[0], 1.0)
            if steps % 128 < stride:
                yield steps, raced(job, policy_of(algorithm.exploration_policy()))


def pacing(flags: Flags) -> None:
    """Wall time against driving time: of the whole run, and from when each worker has taken a step."""
    with opened({"pace": 1} | flags) as job:
        result, data = trained(job), table(job, "data_0")
        started = table(job, "model_0" if job.settings.algorithm == "mpc" else "policy_0")[0]["seconds"]
    driving = sum(row["driving_seconds"] for row in data)
    race = f"{result.evaluation.completed} of {result.evaluation.trials} laps"
    later = (result.seconds - started) / (driving - data[0]["driving_seconds"])
    print(
        f"{result.seconds:.1f} s for {driving:.1f} s of driving: {result.seconds / driving:.2f} times, and "
        f"{later:.2f} after each worker's first step; {race}"
    )


def decisions(flags: Flags) -> None:
    """The time that one car's policy takes for each step of five laps."""
    with opened({"algorithm": "mpc", "steps": 300, "min_eval_trials": 1} | flags) as job:
        policy, seconds = policy_of(job.run.load(trained(job).checkpoint).model), []
        act = policy.act

        def timed(observation: Any) -> Any:
            wall, processor, decision = time.perf_counter(), time.thread_time(), act(observation)
            seconds.append((time.perf_counter() - wall, time.thread_time() - processor))
            return decision

        policy.act = timed  # type: ignore[method-assign]
        for _ in range(5):
            raced(job, policy, 1)
    milliseconds = 1000 * np.percentile(seconds, (50, 99), axis=0)
    for clock, (middle, high) in zip(("wall", "CPU"), milliseconds.T, strict=True):
        print(
            f"{len(seconds)} decisions in {clock} time: median {middle:.1f} ms, 99th percentile {high:.1f} ms"
        )


@click.command(help=__doc__)
@click.argument("what", type=click.Choice(["laps", "first-lap", "baseline", "pacing", "decisions"]))
@click.option("--seeds", default=1, help="Repeat with seeds 0, 1 and so on.")
@click.option("--grip", default=1.0, help="For laps: multiplies the built-in car's grip.")
@click.option("--steering-bias-deg", default=0.0, help="For laps: added to its steering.")
@with_options(TrainingSettings)
def main(what: str, seeds: int, grip: float, steering_bias_deg: float, flags: Flags) -> None:
    conditions, found = NOMINAL.copy(), []
    conditions["grip"], conditions["steering_bias"] = grip, math.radians(steering_bias_deg)
    for seeded in ({"seed": seed} | flags for seed in range(seeds)):
        print(f"seed {seeded['seed']}", end=": ", flush=True)
        if what == "laps":
            laps(seeded, conditions)
        elif what in ("pacing", "decisions"):
            (pacing if what == "pacing" else decisions)(seeded)
        else:
            found.append((first_lap if what == "first-lap" else baseline)(seeded))
            print("laps after {} steps, and at pace after {}".format(*found[-1]))
    if found:
        print("median: {} and {} steps".format(*map(median, zip(*found, strict=True))))


if __name__ == "__main__":
    main()
