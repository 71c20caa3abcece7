"""Stable-Baselines3's PPO on our vector environment: the peer that speed.py trains beside us.

It has the same pooled camera, actions and reward, a learning rate that falls to zero, normalised pixels and
rewards, and a fused Adam. Its critic sees the camera, where ours sees the car's state.

The first-lap recipe is the best of a search over cars, steps, batches, epochs, rates, discounts, entropy,
clipping and layers. The racing recipe has the hyperparameters that are best for our own learner on that task.
"""

import functools
import math
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium
import torch
from command import BASE, TWO_SPEEDS
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import VecNormalize
from torch import nn

from racecar_rl.gym.sb3 import Sb3VecEnv
from racecar_rl.parallel.cores import usable_cores
from racecar_rl.race.driving import Decision, Policy
from racecar_rl.settings.metadata import read_metadata
from racecar_rl.settings.sensors import CROP_ROWS, POOL, Observation, Sensor

ENV = "racecar_rl.gym:Racecar-v0"
FIRST_LAPS: dict[str, Any] = {"track": BASE[1], "model_metadata": TWO_SPEEDS[1]}


class Recipe(NamedTuple):
    cars: int = 128
    steps: int = 16
    batch: int = 256
    epochs: int = 2
    rate: float = 2e-3
    discount: float = 0.94
    gae_lambda: float = 0.95
    entropy: float = 0.01
    clip: float = 0.2
    shared: int = 64
    """The width of the layer that the actor and the critic have in common."""
    separate: int = 64


RACING = Recipe(
    steps=32, batch=512, epochs=3, rate=1.5e-3, discount=0.97, gae_lambda=0.8, entropy=0.04, shared=128
)


class Trunk(BaseFeaturesExtractor):
    def __init__(self, space: gymnasium.spaces.Box, width: int) -> None:
        super().__init__(space, width)
        self.layers = nn.Sequential(nn.Flatten(), nn.Linear(math.prod(space.shape), width), nn.ReLU())

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return self.layers(images)


class Deadline(BaseCallback):
    """Its clock starts at the first step, so building the model and the races is free."""

    def __init__(self, seconds: float) -> None:
        super().__init__()
        self.seconds, self.remaining = seconds, 1.0

    def _on_training_start(self) -> None:
        self.start = time.monotonic()

    def _on_step(self) -> bool:
        self.remaining = 1 - (time.monotonic() - self.start) / self.seconds
        return self.remaining > 0


class Greedy(Policy):
    """Pools whole frames, as our own models do."""

    sensors = (Sensor.CAMERA,)

    def __init__(self, model: PPO, metadata: Path) -> None:
        self.model, self._actions = model, read_metadata(metadata).actions

    def act(self, observation: Observation) -> Decision:
        frames = torch.from_numpy(observation[Sensor.CAMERA][:, None, CROP_ROWS:, :, 0]).float()
        pooled = nn.functional.avg_pool2d(frames, POOL)[:, 0, :, :, None].numpy()
        seen = self.model.get_vec_normalize_env().normalize_obs(pooled)
        numbers, _ = self.model.predict(seen, deterministic=True)
        return Decision(self._actions.controls(numbers), numbers)


def train(
    seconds: float, seed: int, recipe: Recipe, threads: int, task: dict[str, Any] = FIRST_LAPS
) -> Greedy:
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)
    torch.distributions.Distribution.set_default_validate_args(False)
    envs = Sb3VecEnv(gymnasium.make_vec(ENV, recipe.cars, observation="pooled_camera", **task))
    deadline = Deadline(seconds)
    model = PPO(
        "MlpPolicy",
        VecNormalize(envs, gamma=recipe.discount),
        learning_rate=lambda _: recipe.rate * deadline.remaining,
        n_steps=recipe.steps,
        batch_size=recipe.batch,
        n_epochs=recipe.epochs,
        gamma=recipe.discount,
        gae_lambda=recipe.gae_lambda,
        ent_coef=recipe.entropy,
        clip_range=recipe.clip,
        policy_kwargs={
            "features_extractor_class": Trunk,
            "features_extractor_kwargs": {"width": recipe.shared},
            "net_arch": [recipe.separate],
            "activation_fn": nn.ReLU,
            "normalize_images": False,
            "optimizer_kwargs": {"eps": 1e-5, "fused": True},
        },
        seed=seed,
        device="cpu",
    )
    model.learn(sys.maxsize, deadline)
    envs.close()
    return Greedy(model, task["model_metadata"])


@functools.cache
def best_threads() -> int:
    """Whichever number of PyTorch's threads makes the most steps on this machine."""
    train(2, 0, Recipe(), 1)  # loads the kernels, and warms PyTorch up
    counts = {min(count, usable_cores()) for count in (1, 2, 4)}
    return max(counts, key=lambda threads: train(2, 0, Recipe(), threads).model.num_timesteps)
