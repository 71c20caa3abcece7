"""Measures the figures in benchmarks/gcg.md.

    ./run shell python benchmarks/gcg.py laps [--seeds N] [--trials N] [--keep FOLDER] OPTIONS
    ./run shell python benchmarks/gcg.py goals [--goal GOAL]... RUN...
    ./run shell python benchmarks/gcg.py prediction|decisions RUN

OPTIONS are those of `racecar train`. Every figure is the last checkpoint's, so evaluation chooses nothing.
"""

import itertools
import os
import tempfile
import time
from statistics import median
from typing import Any

import click
import numpy as np
from scipy.stats import mannwhitneyu

from racecar_rl.algorithms.gcg.action_noise import NoisyPolicy
from racecar_rl.algorithms.gcg.cars import SimulatedCars
from racecar_rl.algorithms.gcg.losses import with_random_ends
from racecar_rl.algorithms.gcg.replay_buffer import EpisodeReplay
from racecar_rl.cli.options import with_options
from racecar_rl.evaluation.results import LapSummary
from racecar_rl.evaluation.trials import play
from racecar_rl.policy.gcg.network import Network
from racecar_rl.policy.gcg.policy import Gcg, scaled
from racecar_rl.policy.graph import weights_of
from racecar_rl.race.driving import odometry_of
from racecar_rl.race.env import RaceEnv
from racecar_rl.race.laps import Lap
from racecar_rl.race.readings import readings_of
from racecar_rl.race.rewards.builtin import BuiltinReward
from racecar_rl.race.rules import Rules
from racecar_rl.settings.goals import goals_of
from racecar_rl.settings.training import TrainingSettings
from racecar_rl.sim.builtin import BuiltinSimulator
from racecar_rl.sim.choose import open_simulator
from racecar_rl.sim.interface import STEP_HZ, CarSpec, Simulator
from racecar_rl.store.lookup import FoundModel, find_model
from racecar_rl.track.course import pack
from racecar_rl.training.run_setup import open_for_training
from racecar_rl.training.runner import train

GOALS = ("speed=0.8", "speed=1.2", "speed=1.6", "lane=-0.2", "lane=0.2")
GOALS += ("lane=-0.2,speed=2", "lane=0.2,speed=2")


def race(found: FoundModel, simulator: Simulator, trials: int, *goals: str) -> list[Lap]:
    """As `racecar evaluate --spread-starts --resets 0`: from full frames, and an incident ends a trial."""
    policy, tracks = Gcg.of(found.checkpoint.model), found.tracks()
    policy.aim(goals_of(goals))
    rules, worlds = Rules(start_advance=1 / trials, max_steps=1000), min(trials, simulator.max_worlds)
    env = RaceEnv(simulator, "race", tracks, rules, worlds, [CarSpec(sensors=policy.sensors)])
    with simulator.running():
        return [
            Lap(trial.rows[:, 0]) for trial in play(env, [policy], BuiltinReward("progress", tracks), trials)
        ]


def in_words(laps: list[Lap]) -> str:
    summary = LapSummary.of(laps)
    metres, crashes = sum(lap.rows["travelled"][-1] for lap in laps), sum(lap.incidents for lap in laps)
    return (
        f"{summary.completed}/{summary.trials} laps, median {summary.median_lap_seconds or np.nan:.2f} s, "
        f"{metres:.0f} m with {crashes} crashes"
    )


@click.group()
def main() -> None: ...


@main.command()
@click.option("--seeds", default=5)
@click.option("--trials", default=20)
@click.option("--keep", help="A folder for the runs.")
@with_options(TrainingSettings)
def laps(seeds: int, trials: int, keep: str | None, flags: dict[str, Any]) -> None:
    """The times include the evaluations inside training, and leave out Gazebo's own process."""
    defaults, walls = {"algorithm": "gcg", "track": "reinvent_base", "final_video": False}, []
    with tempfile.TemporaryDirectory() as scratch:
        for seed in range(first := int(flags.get("seed", 0)), first + seeds):
            out, wall, cpu = f"{keep or scratch}/{seed}", time.monotonic(), time.process_time()
            with open_for_training(defaults | flags | {"seed": seed, "out": out}) as job:
                steps = train(job).steps
            walls.append(time.monotonic() - wall)
            cost = f"{steps} steps, {walls[-1]:.0f} s, {time.process_time() - cpu:.0f} CPU s"
            with open_simulator(job.settings.simulator) as simulator:
                raced = race(find_model(out, "last"), simulator, trials)
            print(f"seed {seed}: {cost}: {in_words(raced)}", flush=True)
    print(f"median {median(walls):.0f} s, at a load of {os.getloadavg()[0]:.1f}")


@main.command()
@click.argument("runs", nargs=-1, required=True)
@click.option("--trials", default=3)
@click.option("--goal", "asked", multiple=True, default=GOALS, help="Its first cue is the one measured.")
def goals(runs: tuple[str, ...], trials: int, asked: tuple[str, ...]) -> None:
    """Means leave out each lap's first second, in which the car starts from rest on the centre line."""
    for goal, run in itertools.product(asked, runs):
        found, (cue, (target, _)) = find_model(run, "last"), next(iter(goals_of(goal.split(",")).items()))
        driven, courses = race(found, BuiltinSimulator(), trials, *goal.split(",")), pack(found.tracks())
        values = np.concatenate([readings_of(courses, lap.rows)[cue][STEP_HZ:] for lap in driven])
        figures = (
            f"mean {values.mean():.3f}, mean distance from the goal {np.abs(values - target).mean():.3f}"
        )
        print(f"{goal}, {run}: {figures}; {in_words(driven)}", flush=True)


@main.command()
@click.argument("run")
def prediction(run: str) -> None:
    """Of a crash within the horizon, on new driving with enough noise to crash often."""
    found, random, simulator = find_model(run, "last"), np.random.default_rng(0), BuiltinSimulator()
    model, pool = found.checkpoint.model, EpisodeReplay(10_000, ["collision"])
    design, actions = model.manifest.gcg, model.manifest.metadata.actions
    explorer = NoisyPolicy(Gcg.of(model, pooled=True), actions, random)
    explorer.noise, rules = 0.4, Rules(start_offset=0.013, start_advance=0.137)
    env = RaceEnv(simulator, "race", found.tracks(), rules, 16, [CarSpec(sensors=explorer.sensors)])
    with simulator.running():
        env.reset()
        cars = SimulatedCars(env)
        while pool.end < 4000:
            for episode in cars.step(explorer):
                pool.add(episode)
    starts = pool.draw(4000, design.horizon, "uniform", random)[0]
    windows, network = pool.windows(starts, design.horizon), Network(design, weights_of(model.graph))
    frames, past = pool.history(starts, design.frames, design.past_actions)
    others = scaled(actions, past), pool.odometry_history(starts, design.frames)
    driven = with_random_ends(scaled(actions, windows.controls), windows.real, random)
    known = windows.real[:, -1] | windows.crashed[:, -1]
    crashed = windows.crashed[known, -1]
    print(f"{crashed.mean():.0%} of {known.sum()} windows end in a crash")
    for name, seen, done in (
        ("as driven", frames, driven),
        ("shuffled actions", frames, random.permutation(driven)),
        ("blank image", np.full_like(frames, frames.mean()), driven),
    ):
        chance = network.predict(network.encode(seen, *others), done)["collision"][known, -1]
        area = mannwhitneyu(chance[crashed], chance[~crashed]).statistic / crashed.sum() / (~crashed).sum()
        tenths = (chance * 10).astype(int).clip(0, 9)
        error = np.abs(np.bincount(tenths, chance - crashed)).sum() / len(chance)
        print(f"{name}: AUC {area:.3f}, calibration error {error:.3f}")


@main.command()
@click.argument("run")
def decisions(run: str) -> None:
    """One car, from full frames."""
    found, simulator, times = find_model(run, "last"), BuiltinSimulator(), []
    policy = Gcg.of(found.checkpoint.model)
    env = RaceEnv(simulator, "race", found.tracks(), Rules(), 1, [CarSpec(sensors=policy.sensors)])
    with simulator.running():
        env.reset()
        for _ in range(2000):
            wall, cpu = time.perf_counter(), time.thread_time()
            policy.read_odometry(odometry_of(env.racers[:, 0]))
            controls = policy.act(env.observations[0]).controls
            times.append((time.perf_counter() - wall, time.thread_time() - cpu))
            env.step(controls[:, None])
    milliseconds = 1000 * np.percentile(times, (50, 99), axis=0)
    for name, (middle, top) in zip(("wall", "CPU"), milliseconds.T, strict=True):
        print(f"{name}: median {middle:.1f} ms, 99th percentile {top:.1f} ms; load {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    main()
