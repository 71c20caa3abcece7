"""The data worker: the only one that drives the real car."""

import itertools
import threading
import time
from collections.abc import Callable

import numpy as np

from racecar_rl.algorithms.model_based.messages import (
    Fitted,
    Improved,
    Origin,
    StepResult,
    manifest_of,
    whole_episodes,
)
from racecar_rl.algorithms.model_based.replay_buffer import Transitions
from racecar_rl.policy.model import Model
from racecar_rl.policy.state.perception import changes_between, motions_of, perceive
from racecar_rl.policy.state.policies import Mpc, Reactive
from racecar_rl.race.driving import Decision, ScriptedPolicy, run_policies
from racecar_rl.race.env import RaceEnv, Steps
from racecar_rl.race.laps import Lap
from racecar_rl.race.rewards.builtin import BuiltinReward
from racecar_rl.race.state import join
from racecar_rl.race.status import Status
from racecar_rl.settings.sensors import Observation
from racecar_rl.sim.interface import STEP_HZ, CarSpec, Simulator
from racecar_rl.training.job import TrainingJob
from racecar_rl.training.logger import Stopwatch

SINUSOID_HZ = np.array([0.9, 0.37])
"""Of steering and speed. Neither is a multiple of the other, so that they meet in many ways."""

Choose = Callable[[np.ndarray], np.ndarray]
"""From RACER [1], as perceived, to [1, 2] actions whose range is -1 to 1."""


class DataWorker:
    def __init__(self, job: TrainingJob, origin: Origin, simulator: Simulator) -> None:
        self._job, settings, self._manifest = job, job.settings, manifest_of(job)
        self._env = RaceEnv(simulator, "training", job.tracks, job.rules, 1, [CarSpec(job.metadata.car)])
        self._reward = BuiltinReward(self._manifest.state.reward, job.tracks)
        self._random = np.random.default_rng([settings.seed, 0, job.worker, origin.episodes])
        self._episodes = itertools.count(origin.episodes + job.worker, settings.workers)
        self._pace = float(settings.sync == "async") if settings.pace is None else settings.pace
        self._stopwatch, self._decisions = Stopwatch(), list[float]()
        self._weights: Fitted | Improved | None = None
        self._sinusoid_steps = itertools.count()
        self.cancelled = threading.Event()
        """Set it to end a step early, from another thread."""

    def step(self, weights: Fitted | Improved | None, steps: int, warm_up: int = 0) -> StepResult:
        """One collection of at most `steps`, with new weights if any came.

        With `warm_up`, it is part of the warm-up, and starts episodes until it has that many steps.
        """
        settings, laps, parts = self._job.settings, list[Lap](), list[Transitions]()
        with self._stopwatch("pull"):
            self._weights, self._decisions = weights or self._weights, []
            drivers = self._drivers(warm_up > 0 and settings.warm_up != "policy")
        with self._stopwatch("step"), self._env.simulator.running():
            driven = 0
            for choose in itertools.cycle(drivers) if warm_up else drivers:
                lap, transitions = self._episode(choose, min(steps - driven, settings.episode_steps))
                laps, parts, driven = [*laps, lap], [*parts, transitions], driven + lap.steps
                if driven >= min(warm_up or steps, steps) or self.cancelled.is_set():
                    break
        figures = self._figures(laps)
        with self._stopwatch("sleep"):
            ahead = self._pace * figures["driving_seconds"] - self._stopwatch.seconds["step"]
            self.cancelled.wait(max(ahead, 0))
        with self._stopwatch("push"):
            batch = Transitions(*map(np.concatenate, zip(*parts, strict=True)))
        ends = ", ".join(f"{_ending(lap)} at {lap.progress:.0f} %" for lap in laps)
        note = f"drove {figures['real_steps']} steps: {ends}."
        return StepResult(batch, figures, self._stopwatch.take(), note, laps=laps)

    def _drivers(self, blind: bool) -> list[Choose]:
        """One for each episode."""
        weights, random, count = self._weights, self._random, self._job.quota or 1
        if blind and self._job.settings.warm_up == "sinusoid":
            clock = self._sinusoid_steps
            return [lambda _: np.sin(2 * np.pi * SINUSOID_HZ * next(clock) / STEP_HZ)[None]]
        if blind:
            return [lambda _: random.uniform(-1, 1, (1, 2))]
        if isinstance(weights, Fitted):
            return [self._planning(weights.graph) for _ in range(count)]
        assert weights
        graphs = weights.adapted or [weights.graph]
        tasks = np.resize(random.permutation(len(graphs)), count).tolist()
        return [self._exploring(graphs[task], np.array(weights.deviation)) for task in tasks]

    def _planning(self, graph: bytes) -> Choose:
        policy = Mpc(Model(self._manifest, graph), int(self._random.integers(2**32)))
        return lambda cars: policy.choose(self._env.courses, cars)

    def _exploring(self, graph: bytes, deviation: np.ndarray) -> Choose:
        policy = Reactive(Model(self._manifest, graph))
        return lambda cars: policy.choose(self._env.courses, cars) + self._random.normal(0, deviation)

    def _episode(self, choose: Choose, most: int) -> tuple[Lap, Transitions]:
        def decide(_: Observation) -> Decision:
            start = time.perf_counter()
            controls = self._job.metadata.actions.controls(choose(seen[-1]))
            self._decisions.append(time.perf_counter() - start)
            return Decision(controls)

        env = self._env
        env.reset(next(self._episodes), 1)
        seen, taken = [self._perceive()], []
        for _, step in run_policies(env, ScriptedPolicy(decide)):
            taken.append(step)
            seen.append(self._perceive())
            if len(taken) == most or self.cancelled.is_set():
                break

        steps, cars = Steps.stack(taken), join(seen)
        steps.rows["reward"] = self._reward(steps)
        rows = steps.rows[:, 0, 0]
        moved = rows["status"] == Status.IN_PROGRESS
        if env.playing and len(taken) == self._job.settings.episode_steps:  # or else it was only cut short
            rows["status"][-1], rows["done"][-1], rows["last"][-1] = Status.TIME_UP, True, True
        commands = np.column_stack([rows["steering_deg"], rows["speed"]])
        inputs = np.concatenate([motions_of(cars[:-1]), commands], axis=1, dtype=np.float32)
        start_at = np.array([[rows["course"][0], rows["arc"][0]]])
        return Lap(rows), Transitions(inputs[moved], changes_between(cars[:-1], cars[1:])[moved], start_at)

    def _perceive(self) -> np.ndarray:
        return perceive(
            self._env.courses, self._env.racers[:, 0], self._job.settings.state_noise, self._random
        )

    def _figures(self, laps: list[Lap]) -> dict[str, float]:
        steps, whole = sum(lap.steps for lap in laps), whole_episodes(laps)
        returns = np.array([lap.reward for lap in whole] or [np.nan])
        discount = self._job.settings.discount_factor
        discounted = [lap.rows["reward"] @ discount ** np.arange(lap.steps) for lap in whole]
        imagined = self._weights.step_reward if isinstance(self._weights, Improved) else np.nan
        return {
            "episodes": len(laps),
            "real_steps": steps,
            "driving_seconds": steps / STEP_HZ,
            "return_mean": returns.mean(),
            "return_deviation": returns.std(),
            "return_min": returns.min(),
            "return_max": returns.max(),
            "discounted_return": float(np.mean(discounted or [np.nan])),
            "imagined_minus_real_return": (imagined * steps - sum(lap.reward for lap in laps)) / len(laps),
            "policy_seconds": sum(self._decisions),
            "environment_seconds": self._stopwatch.seconds["step"] - sum(self._decisions),
            "decision_p99_seconds": float(np.percentile(self._decisions, 99)),
        }


def _ending(lap: Lap) -> str:
    return lap.status.label.lower() if whole_episodes([lap]) else "stopped"
