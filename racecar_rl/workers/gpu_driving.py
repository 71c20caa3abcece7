"""The driver for `--device cuda`. Only the traced cars' rows and the episodes' results reach the host."""

import time

import numpy as np

from racecar_rl.gpu.policy import GpuPolicy
from racecar_rl.gpu.race import GpuRace
from racecar_rl.gpu.rollout import Rollout
from racecar_rl.learn.segment import Segment
from racecar_rl.policy.model import Manifest, Model
from racecar_rl.race.laps import EpisodeBuffer, Lap
from racecar_rl.race.rewards.interface import Reward
from racecar_rl.sim.interface import CarSpec
from racecar_rl.sim.saved import Saved
from racecar_rl.workers.driving import TRACED_CARS
from racecar_rl.workers.job import TrainingJob
from racecar_rl.workers.timing import Stopwatch


class GpuDriver:
    def __init__(self, job: TrainingJob, reward: Reward, stopwatch: Stopwatch, state: Saved) -> None:
        """The cars are too many to save after every segment, so a resumed run starts new episodes."""
        self._job, self._reward, self._stopwatch = job, reward, stopwatch
        self._segments, cars = int(state.get("segments", 0)), job.settings.cars
        self._traced_cars = cars if job.settings.trace == "all" else min(TRACED_CARS, cars)
        self._traced = EpisodeBuffer(self._traced_cars)
        self._rollout: Rollout | None = None

    def drive(self, model: Model) -> tuple[Segment, list[Lap]]:
        """A segment, and the traced episodes that ended in it."""
        self._rollout = rollout = self._rollout or self._start(model.manifest)
        with self._stopwatch("driving"):
            rollout.drive(model, np.random.default_rng([self._job.settings.seed, 0, self._segments]))
        self._segments += 1
        with self._stopwatch("reward"):
            rollout.score(self._reward)
            rows = rollout.rows(self._traced_cars)
        rows["wall_clock"] = time.time()
        return rollout.segment(model.manifest.checkpoint), self._traced.add(rows)

    def save(self) -> Saved:
        return {"segments": np.array(self._segments)}

    def _start(self, manifest: Manifest) -> Rollout:
        job, settings, policy = self._job, self._job.settings, GpuPolicy(manifest)
        car = CarSpec(job.metadata.car, tuple(policy.sensors.values()))
        past_any_played = self._segments * settings.cars * settings.segment_steps
        race = GpuRace(job.tracks, job.rules, settings.cars, car, past_any_played)
        return Rollout(race, policy, settings.segment_steps)
