"""Measures the figures in docs/model-based.md.

    ./run shell python benchmarks/model_based.py laps|first-lap|baseline|pacing|decisions [--seeds N] OPTIONS

OPTIONS are those of `racecar train`. `pacing` and `decisions` need an otherwise idle machine.
"""

import csv
import io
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
import torch

from racecar_rl.cli.options import with_options
from racecar_rl.learn.ppo import Ppo
from racecar_rl.learn.sac import Sac
from racecar_rl.learn.segment import Segment
from racecar_rl.policy.architecture import Architecture, Branch
from racecar_rl.policy.interface import Policy
from racecar_rl.policy.kinds import policy_of
from racecar_rl.policy.state.perception import VIEW, perceive, view_of
from racecar_rl.policy.state.policies import Perceiving
from racecar_rl.race.env import RaceEnv, Steps
from racecar_rl.race.laps import Lap
from racecar_rl.race.rewards.builtin import BuiltinReward
from racecar_rl.race.status import INCIDENTS
from racecar_rl.settings.training import TrainingSettings
from racecar_rl.sim.builtin import BuiltinSimulator
from racecar_rl.sim.choose import open_simulator
from racecar_rl.sim.conditions import NOMINAL
from racecar_rl.track.course import Courses
from racecar_rl.workers.job import TrainingJob
from racecar_rl.workers.model_based.manifest import manifest_of
from racecar_rl.workers.model_based.training import train
from racecar_rl.workers.opening import open_for_training
from racecar_rl.workers.recorder import Recorder
from racecar_rl.workers.results import LapSummary, TrainingResult
from racecar_rl.workers.trials import play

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


class ModelFree(Perceiving):
    """The project's PPO or SAC, with the model-based policies' view for both actor and critic."""

    def __init__(self, job: TrainingJob, settings: TrainingSettings) -> None:
        super().__init__(manifest_of(job))
        self._job, self._settings, sac = job, settings, settings.algorithm == "sac"
        layers = Architecture((Branch("view", (VIEW,)),), (64, 64), 2, discrete=False)
        self._learner = (Sac if sac else Ppo)(settings, layers, VIEW, settings.seed)
        self._bound = np.tanh if sac else np.asarray

    def choose(self, courses: Courses, cars: np.ndarray) -> np.ndarray:
        return self._bound(self._means(view_of(courses, cars)))

    def races(self) -> Iterator[tuple[int, LapSummary]]:
        """Train, and race after every 128 steps. The races' steps are not counted."""
        job, settings, simulator = self._job, self._settings, BuiltinSimulator()
        env = RaceEnv(simulator, "training", job.tracks, job.rules, settings.cars)
        simulator.unpause()
        env.reset()
        stride = settings.cars * settings.segment_steps
        for number in range((settings.steps or 8000) // stride):
            self._learner.learn(self._drive(env, np.random.default_rng([settings.seed, number])), 1.0, number)
            if (number + 1) * stride % 128 < stride:
                yield (number + 1) * stride, raced(job, self)

    def _means(self, views: np.ndarray) -> np.ndarray:
        return self._learner.actor({"view": torch.from_numpy(views)}).detach().numpy()

    def _drive(self, env: RaceEnv, random: np.random.Generator) -> Segment:
        def view() -> np.ndarray:
            return view_of(env.courses, perceive(env.courses, env.racers[:, 0], 0.0, random))

        deviation = np.array(self._learner.deviation(), np.float32)
        noise = random.standard_normal((self._settings.segment_steps, len(env.worlds), 2), np.float32)
        seen, actions, taken = [view()], [], []
        for each in noise:
            actions.append(self._means(seen[-1]) + deviation * each)
            taken.append(env.step(self._job.metadata.actions.controls(self._bound(actions[-1]))[:, None]))
            seen.append(view())
        steps, views = Steps.stack(taken), np.stack(seen)
        rows = steps.rows[..., 0]
        incident, nothing = np.isin(rows["status"], INCIDENTS), np.zeros(0)
        return Segment(
            checkpoint=0,
            inputs={"view": views[:-1][rows["driven"]]},
            next_inputs={"view": views[-1]},
            features=views,
            actions=np.stack(actions),
            log_probabilities=-(noise**2 / 2 + np.log(deviation * math.sqrt(2 * math.pi))).sum(axis=2),
            rewards=BuiltinReward("progress", env.tracks)(steps)[..., 0],
            valid=rows["driven"].copy(),
            terminated=incident,
            truncated=rows["last"] & ~incident,
            progress=nothing,
            seconds=nothing,
            returns=nothing,
        )


def baseline(flags: Flags) -> tuple[float, float]:
    """As `first-lap`, for --algorithm ppo or sac."""
    with opened(FEW_SAMPLES[flags["algorithm"]] | flags) as asked, opened({"algorithm": "me-trpo"}) as job:
        return firsts(ModelFree(replace(job, tracks=asked.tracks), asked.settings).races())


def pacing(flags: Flags) -> None:
    """Wall time against driving time, from the end of the warm-up to the end of learning."""
    with opened({"pace": 1} | flags) as job:
        result, data = trained(job), table(job, "data_0")
        last = "model_0" if job.settings.algorithm == "mpc" else "policy_0"
        wall = result.seconds - table(job, last)[0]["seconds"]
        driving = sum(row["driving_seconds"] for row in data[1:])
    race = f"{result.evaluation.completed} of {result.evaluation.trials} laps"
    print(f"{wall:.1f} s for {driving:.1f} s of driving: {wall / driving:.3f} times; {race}")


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
