"""Options for the learner: those of DeepRacer's hyperparameters.json, and ours."""

from typing import Literal

from racecar_rl.settings.option import Options, option

MAX_CARS = 4096
MAX_SEGMENT_STEPS = 4096
MAX_SEGMENT = 2**18
"""The most steps between updates, of all cars together. Their images must fit in memory."""
MAX_GPU_CARS, MAX_GPU_SEGMENT = 65536, 2**22

SAC_DEFAULTS = {"cars": 16, "lr": 1e-3}
"""Where SAC's defaults differ from those declared below, which are PPO's."""
DECLARED_DEFAULTS = {"cars": 32, "segment_steps": 32, "batch_size": 128, "lr": 3e-4}
"""The same for DeepRacer's own networks, which are much wider than ours."""
DECLARED_CHILD_DEFAULTS = {"lr": 3e-5}
"""The same from a trained one of those, which the rate that a new one needs would wreck."""
GPU_DEFAULTS = {"cars": 4096, "segment_steps": 32, "batch_size": 4096}
GPU_DECLARED_DEFAULTS = {"cars": 2048, "segment_steps": 32, "batch_size": 2048}
"""The same on a GPU, which thousands of cars are needed to fill."""
RACING_DEFAULTS = {
    "segment_steps": 32,
    "batch_size": 512,
    "entropy": 0.04,
    "discount_factor": 0.98,
    "gae_lambda": 0.8,
}
"""The same for PPO under the lap-time reward, which must go on exploring long after its first laps."""
FINE_TUNING_DEFAULTS = {"cars": 64, "segment_steps": 16, "lr": 5e-5}
"""The same for PPO in Gazebo from a trained model, which larger updates would wreck before they helped."""


def learning_defaults(algorithm: str, network: str | None, device: str | None) -> dict[str, float]:
    """Those that differ from the declared ones."""
    defaults = SAC_DEFAULTS if algorithm == "sac" else {}
    if network == "declared":
        defaults = defaults | DECLARED_DEFAULTS
    if device == "cuda":
        defaults = defaults | (GPU_DECLARED_DEFAULTS if network == "declared" else GPU_DEFAULTS)
    return defaults


class LearningOptions(Options):
    """Learning."""

    algorithm: Literal["ppo", "sac", "me-trpo", "mb-mpo", "mpc", "gcg"] = option(
        "ppo", "The learner. By default, the one in the model metadata."
    )
    network: Literal["compact", "shallow", "convolutional", "declared"] = option(
        "compact",
        "Our usual network, one with a single layer, which DeepRacer on AWS can clone, "
        "a larger one for many tracks and looks, or the one in the model metadata.",
    )
    device: Literal["cpu", "cuda"] = option("cpu", "Where to drive and learn: cuda is an NVIDIA GPU.")
    cars: int = option(128, "How many cars drive at once, each in a world of its own.", ge=1, le=MAX_GPU_CARS)
    segment_steps: int = option(
        16, "How many steps each car drives between updates.", ge=1, le=MAX_SEGMENT_STEPS
    )
    episodes_per_iteration: int | None = option(
        None,
        "Update after this many whole episodes, one for each car, instead of after --segment-steps.",
        hyperparameter="num_episodes_between_training",
        fallback=20,
        ge=1,
        le=MAX_CARS,
    )
    max_episodes: int | None = option(
        None, "Stop after this many episodes.", hyperparameter="term_cond_max_episodes", ge=1
    )
    max_steps_per_iteration: int | None = option(
        None,
        "Learn from at most this many steps of each iteration.",
        env="DR_TRAIN_MAX_STEPS_PER_ITERATION",
        ge=2,
    )
    batch_size: int = option(
        256, "Steps in one gradient update.", hyperparameter="batch_size", fallback=64, ge=2, le=65536
    )
    lr: float = option(
        1.5e-3, "Adam's learning rate at the start.", hyperparameter="lr", fallback=3e-4, gt=0, le=1
    )
    discount_factor: float = option(
        0.97,
        "The weight of the next step's return.",
        hyperparameter="discount_factor",
        fallback=0.999,
        ge=0,
        le=1,
    )
    loss_type: Literal["mean squared error", "huber"] = option(
        "mean squared error", "The loss on predicted returns.", hyperparameter="loss_type"
    )
    epochs: int = option(
        2, "PPO: passes over each iteration's steps.", hyperparameter="num_epochs", fallback=10, ge=1, le=1000
    )
    entropy: float = option(
        0.01, "PPO: the weight of the entropy bonus at the start.", hyperparameter="beta_entropy", ge=0
    )
    gae_lambda: float = option(
        0.9,
        "PPO: how far an advantage follows the rewards that came, before it trusts the critic.",
        ge=0,
        le=1,
    )
    clip_range: float = option(
        0.2, "PPO: the share by which an update may change an action's probability.", gt=0, le=1
    )
    exploration_type: Literal["categorical", "e-greedy", "additive_noise"] = option(
        "categorical",
        "Discrete PPO: sample the policy, or take its best action and sometimes a random one (e-greedy).",
        hyperparameter="exploration_type",
    )
    e_greedy_value: float = option(
        0.05, "With e-greedy: the final share of random actions.", hyperparameter="e_greedy_value", ge=0, le=1
    )
    epsilon_steps: int = option(
        10000,
        "With e-greedy: the steps over which that share falls from 1.",
        hyperparameter="epsilon_steps",
        ge=1,
    )
    sac_alpha: float = option(0.2, "SAC: the weight of entropy.", hyperparameter="sac_alpha", ge=0)

    @property
    def episodes_per_trace(self) -> int:
        """What analysis tools take for an iteration. Without a quota, it is DeepRacer's usual number."""
        return self.episodes_per_iteration or 20
