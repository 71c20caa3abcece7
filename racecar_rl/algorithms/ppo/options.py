"""PPO's options, defaults and checks."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal

from racecar_rl.algorithms.model_free.options import model_free, network_defaults, reward_of
from racecar_rl.errors import InputError
from racecar_rl.settings.document import Citations
from racecar_rl.settings.metadata import DEFAULT_METADATA
from racecar_rl.settings.option import Options, option

if TYPE_CHECKING:
    from racecar_rl.settings.training import TrainingSettings

PPO_WINDOW = 40_000
GPU_DEFAULTS = {"cars": 4096, "segment_steps": 32, "batch_size": 4096}
GPU_DECLARED_DEFAULTS = {"cars": 2048, "segment_steps": 32, "batch_size": 2048}
"""On a GPU, which thousands of cars are needed to fill."""
RACING_DEFAULTS = {
    "segment_steps": 32,
    "batch_size": 512,
    "epochs": 3,
    "entropy": 0.04,
    "gae_lambda": 0.8,
}
"""Under the lap-time reward, which must go on exploring long after its first laps."""
FINE_TUNING_DEFAULTS = {"cars": 64, "segment_steps": 16, "lr": 5e-5}
"""In Gazebo from a trained model, which larger updates would wreck before they helped."""


class PpoOptions(Options):
    """PPO."""

    epochs: int = option(
        2, "Passes over each iteration's steps.", hyperparameter="num_epochs", fallback=10, ge=1, le=1000
    )
    entropy: float = option(
        0.01, "The weight of the entropy bonus at the start.", hyperparameter="beta_entropy", ge=0
    )
    gae_lambda: float = option(
        0.9,
        "How far an advantage follows the rewards that came, before it trusts the critic.",
        ge=0,
        le=1,
    )
    clip_range: float = option(
        0.2, "The share by which an update may change an action's probability.", gt=0, le=1
    )
    exploration_type: Literal["categorical", "e-greedy", "additive_noise"] = option(
        "categorical",
        "Discrete actions: sample the policy, or take its best action and sometimes a random one (e-greedy).",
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

    def epsilon(self, steps: int) -> float | None:
        share = 1 + (self.e_greedy_value - 1) * min(steps / self.epsilon_steps, 1)
        return share if self.exploration_type == "e-greedy" else None


def followed(old_mean: float, old_spread: float, mean: float, spread: float) -> tuple[float, float]:
    """The scale of returns, moved towards that of a rollout."""
    share, spread = 0.2 if old_spread else 1.0, max(spread, 0.05 * abs(mean), 1e-12)
    return old_mean + share * (mean - old_mean), old_spread + share * (spread - old_spread)


def _defaults(given: Mapping[str, Any]) -> Mapping[str, Any]:
    on_gpu = GPU_DECLARED_DEFAULTS if given.get("network") == "declared" else GPU_DEFAULTS
    return (
        (RACING_DEFAULTS if reward_of(given) == "lap-time" else {})
        | network_defaults(given)
        | (on_gpu if given.get("device") == "cuda" else {})
        | (FINE_TUNING_DEFAULTS if given.get("parent") and given.get("simulator") == "gazebo" else {})
    )


def _check(settings: "TrainingSettings", cite: Citations) -> None:
    if settings.exploration_type == "additive_noise":
        raise InputError(
            f"{cite['exploration_type']} is SAC's, and this model learns by PPO. "
            "Choose categorical or e-greedy, or give --algorithm sac."
        )


PPO = model_free(
    "racecar_rl.algorithms.ppo.learner:Ppo",
    DEFAULT_METADATA,
    PpoOptions.model_fields,
    _defaults,
    _check,
    dense_learner="racecar_rl.algorithms.ppo.dense:DensePpo",
    gpu_learner="racecar_rl.algorithms.ppo.gpu:GpuPpo",
    quick=True,
)
