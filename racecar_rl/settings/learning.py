"""The options that several algorithms share: those of DeepRacer's hyperparameters.json, and ours."""

from typing import Annotated, Literal

from pydantic import Field

from racecar_rl.settings.option import Options, option
from racecar_rl.settings.plugins import ClassPath, installed

MAX_CARS = 4096
MAX_SEGMENT_STEPS = 4096
MAX_SEGMENT = 2**18
"""The most steps between updates, of all cars together. Their images must fit in memory."""
MAX_GPU_CARS, MAX_GPU_SEGMENT = 65536, 2**22


Width = Annotated[int, Field(ge=1, le=1024)]


class LearningOptions(Options):
    """Learning."""

    network: Annotated[
        Literal["compact", "shallow", "convolutional", "declared"] | ClassPath, installed("networks")
    ] = option(
        "compact",
        "Our usual network, one with a single layer, which DeepRacer on AWS can clone, "
        "a larger one for many tracks and looks, the one in the model metadata, "
        "or your own, as module:Class.",
    )
    hidden_sizes: tuple[Width, ...] = option(
        (), "The widths of the policy's dense layers, in place of that network's own.", max_length=8
    )
    critic_sizes: tuple[Width, ...] = option((64, 64), "The same for the critic.", min_length=1, max_length=8)
    observation: Literal["sensors", "state"] = option(
        "sensors", "What the policy sees: the car's sensors, or its state, as the model-based learners do."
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

    @property
    def episodes_per_trace(self) -> int:
        """What analysis tools take for an iteration. Without a quota, it is DeepRacer's usual number."""
        return self.episodes_per_iteration or 20
