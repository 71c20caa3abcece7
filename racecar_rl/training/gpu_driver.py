"""Drives each rollout on the GPU as one CUDA graph. Only traces and episodes' results reach the host."""

import time

import numpy as np
import torch

from racecar_rl.gpu.arrays import Array
from racecar_rl.gpu.launch import launch
from racecar_rl.gpu.policy import GpuPolicy
from racecar_rl.gpu.race import GpuRace
from racecar_rl.gpu.runtime import DEVICE, Replayed
from racecar_rl.policy.model import Manifest, Model
from racecar_rl.race.env import Steps
from racecar_rl.race.features import FEATURES, describe_step
from racecar_rl.race.laps import EpisodeBuffer, Lap
from racecar_rl.race.rewards.builtin import BuiltinReward, score_step
from racecar_rl.race.rewards.interface import Reward
from racecar_rl.race.state import OBJECT, RACER
from racecar_rl.race.status import INCIDENTS
from racecar_rl.sim.interface import STEP_HZ, CarSpec
from racecar_rl.state_dict import StateDict
from racecar_rl.training.job import TrainingJob
from racecar_rl.training.logger import Stopwatch
from racecar_rl.training.rollout import Rollout, sum_episodes
from racecar_rl.training.rollout_worker import TRACED_CARS


class GpuSampler:
    """`drive`, then `score`, then `rollout`. Each rollout is written over the last."""

    def __init__(self, race: GpuRace, policy: GpuPolicy, steps: int) -> None:
        self._race, self._policy, shape = race, policy, (steps, race.worlds)
        self._inputs = {name: x.new_zeros(steps, *x.shape) for name, x in self._seen().items()}
        actions = torch.zeros(shape, dtype=torch.int64) if policy.discrete else torch.zeros(*shape, 2)
        self._actions, self._log_probabilities = actions.to(DEVICE), torch.zeros(shape, device=DEVICE)
        self._rewards = torch.zeros(shape, dtype=torch.float64, device=DEVICE)
        self._earned = torch.zeros_like(self._rewards[0])
        # These three end with the state after the last step.
        self._rows = Array.zeros((steps + 1, *race.state.rows.shape), RACER)
        self._objects = Array.zeros((steps + 1, *race.state.objects.shape), OBJECT)
        self._features = torch.zeros(steps + 1, race.worlds, FEATURES, device=DEVICE)
        self._incidents = torch.tensor(INCIDENTS, dtype=torch.int8, device=DEVICE)
        self._drive = Replayed(self._take_steps, warm_ups=1)

    def drive(self, model: Model, random: np.random.Generator) -> None:
        self._policy.load(model)
        torch.manual_seed(random.integers(2**63))
        self._drive()
        if DEVICE.type == "cuda":
            torch.cuda.synchronize()  # or its time would be counted as the reward's

    def score(self, reward: Reward) -> None:
        """Only a user's function needs the steps on the host."""
        rows = self._rows[:-1]
        if isinstance(reward, BuiltinReward):
            rewards = self._rewards.view(-1)
            launch(score_step, len(rewards), reward.which, *self._race.courses, rows.ravel(), rewards)
        else:
            rewards = torch.from_numpy(reward(Steps(rows.to_host(), self._objects[:-1].to_host())))
            self._rewards.copy_(rewards[..., 0])
        rows[:, :, 0].field("reward").copy_(self._rewards)

    def rows(self, worlds: int) -> np.ndarray:
        """RACER [step, world] of the first few worlds."""
        return self._rows[:-1, :worlds, 0].to_host()

    def rollout(self, checkpoint: int) -> Rollout:
        """Its arrays are tensors on the GPU, but for the episodes' results."""
        rows = self._rows[:-1, :, 0]
        valid, ended = rows.field("driven").contiguous(), rows.field("last")
        incident = (rows.field("status")[..., None] == self._incidents).any(dim=2)
        driven = valid.view(-1).nonzero()[:, 0]
        tensors: dict = {
            "inputs": {name: x.flatten(0, 1).index_select(0, driven) for name, x in self._inputs.items()},
            "next_inputs": self._seen(),
            "features": self._features,
            "actions": self._actions,
            "log_probabilities": self._log_probabilities,
            "rewards": self._rewards,
            "valid": valid,
            "terminated": ended & incident,
            "truncated": ended & ~incident,
        }
        progress, steps = (rows.field(name)[ended].numpy(force=True) for name in ("progress", "steps"))
        returns = sum_episodes(self._earned, self._rewards, ended).numpy(force=True)
        return Rollout(checkpoint, progress=progress, seconds=steps / STEP_HZ, returns=returns, **tensors)

    def _seen(self) -> dict[str, torch.Tensor]:
        return self._policy.prepare(self._race.observation)

    def _take_steps(self) -> None:
        race, rows, objects = self._race, self._rows, self._objects
        for t in range(len(self._actions)):
            inputs = self._seen()
            for name, x in inputs.items():
                self._inputs[name][t] = x
            self._actions[t], self._log_probabilities[t], controls = self._policy.explore(inputs)
            objects.raw[t] = race.state.objects.raw
            race.step(controls, self._actions[t] if self._policy.discrete else -1)
            rows.raw[t] = race.state.rows.raw
        rows.raw[-1], objects.raw[-1] = race.state.racers.raw, race.state.objects.raw
        launch(describe_step, len(self._features) * race.worlds, *race.courses, rows, objects, self._features)


class GpuDriver:
    def __init__(self, job: TrainingJob, reward: Reward, stopwatch: Stopwatch, state: StateDict) -> None:
        """The cars are too many to save after every rollout, so a resumed run starts new episodes."""
        self._job, self._reward, self._stopwatch = job, reward, stopwatch
        self._rollouts, cars = int(state.get("segments", 0)), job.settings.cars
        self._traced_cars = cars if job.settings.trace == "all" else min(TRACED_CARS, cars)
        self._traced = EpisodeBuffer(self._traced_cars)
        self._sampler: GpuSampler | None = None

    def drive(self, model: Model) -> tuple[Rollout, list[Lap]]:
        """A rollout, and the traced episodes that ended in it."""
        self._sampler = sampler = self._sampler or self._start(model.manifest)
        with self._stopwatch("driving"):
            sampler.drive(model, np.random.default_rng([self._job.settings.seed, 0, self._rollouts]))
        self._rollouts += 1
        with self._stopwatch("reward"):
            sampler.score(self._reward)
            rows = sampler.rows(self._traced_cars)
        rows["wall_clock"] = time.time()
        return sampler.rollout(model.manifest.checkpoint), self._traced.add(rows)

    def save(self) -> StateDict:
        return {"segments": np.array(self._rollouts)}

    def _start(self, manifest: Manifest) -> GpuSampler:
        job, settings, policy = self._job, self._job.settings, GpuPolicy(manifest)
        car = CarSpec(job.metadata.car, policy.sensors)
        past_any_played = self._rollouts * settings.cars * settings.segment_steps
        race = GpuRace(job.tracks, job.rules, settings.cars, car, past_any_played)
        return GpuSampler(race, policy, settings.segment_steps)
