"""Options for the model-based learners."""

from typing import Annotated, Literal

from pydantic import Field

from racecar_rl.settings.option import Options, option

FEWEST_STEPS = 20
"""Enough for every member to have data to train on and data to validate with."""

_Width = Annotated[int, Field(ge=1, le=1024)]
_Updates = Annotated[int, Field(ge=1, le=10_000)]


class ModelBasedOptions(Options):
    """Model-based learning."""

    distill: bool = option(False, "End by teaching a camera policy to drive like the result.")
    distill_steps: int = option(
        16_000, "The further steps that the camera policy drives to learn.", ge=100, le=200_000
    )
    state_noise: float = option(
        0.0,
        "Noise on the state. 1 is 1 cm, 0.01 rad, 0.05 m/s, 0.02 rad of steering and 0.1 rad/s.",
        ge=0,
        le=100,
    )
    caution: float = option(
        0.1, "What each wheel off the road costs an imagined step, beyond the reward.", ge=0, le=100
    )
    pace: float | None = option(
        None,
        "Wall seconds for each second of driving, at least. By default 1 with --sync async, else 0.",
        ge=0,
        le=10,
    )
    warm_up: Literal["random", "sinusoid", "policy"] = option(
        "random", "What drives the first steps. MPC has a policy by then only with --from."
    )
    warm_up_steps: int = option(100, "How many steps the warm-up takes.", ge=FEWEST_STEPS, le=10_000)
    episode_steps: int = option(200, "The most steps in a real episode.", ge=FEWEST_STEPS, le=10_000)
    model_workers: int = option(1, "How many workers fit ensembles.", ge=1, le=64)
    policy_workers: int = option(1, "How many workers improve policies.", ge=1, le=64)
    push: Literal["every-step", "on-request"] = option(
        "every-step", "When a worker sends its weights: always, or once a reader has asked again."
    )
    snapshots: Literal["last", "all"] = option("last", "Keep the newest few checkpoints, or all.")
    snapshot_gap: int = option(1, "Collections between checkpoints; 0 stores only the final one.", ge=0)

    members: int = option(4, "The networks in the dynamics ensemble.", ge=1, le=32)
    model_layers: tuple[_Width, ...] = option(
        (32, 32), "The width of each one's hidden layers.", min_length=1, max_length=8
    )
    model_loss: Literal["squared", "norm"] = option("squared", "Mean squared error, or the mean L2 norm.")
    buffer_size: int = option(
        10_000, "How many of the newest real steps it learns from.", ge=FEWEST_STEPS, le=1_000_000
    )
    persistence: float = option(
        0.95, "The memory of the average validation loss, whose rise stops a member.", ge=0, lt=1
    )
    model_epochs: int = option(50, "The most epochs after each arrival of data.", ge=1, le=10_000)
    particles: int = option(
        1, "MPC: rollouts in random members for each candidate; 1 uses the members' mean.", ge=1, le=32
    )

    optimiser: Literal["trpo", "ppo"] = option("trpo", "With me-trpo: ppo makes it ME-PPO.")
    updates: tuple[_Updates, ...] = option(
        (25, 10),
        "With --sync sync: policy updates after each collection, or that number at the start and at the end.",
        min_length=1,
        max_length=2,
    )
    max_kl: float = option(0.02, "The most that one TRPO step changes the policy.", gt=0, le=1)
    imagined_rollouts: int = option(
        64, "The rollouts for each update. MB-MPO's tasks share them.", ge=1, le=4096
    )
    imagined_steps: int = option(50, "The steps in each.", ge=2, le=1000)
    imagined_starts: Literal["anywhere", "episodes"] = option(
        "anywhere", "Where they start: anywhere on the road and moving, or where real episodes did."
    )
    advantages: Literal["standardised", "positive", "raw"] = option(
        "standardised", "Scale an update's advantages, also shift them to be positive, or leave them."
    )
    tasks_per_member: int = option(1, "MB-MPO: its tasks for each member.", ge=1, le=32)
    inner_rate: float = option(0.001, "MB-MPO: the size of the step that adapts to a task.", ge=0, le=10)
    inner_objective: Literal["log-probability", "ratio"] = option(
        "log-probability", "MB-MPO: what that step weights by the advantage."
    )
    drive_adapted: bool = option(True, "MB-MPO: collect with random tasks' policies, not the shared one.")
