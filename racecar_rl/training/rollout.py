"""Experience, as it travels from a rollout worker to a learner."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from racecar_rl.settings.sensors import Inputs
from racecar_rl.training.schedule import Tally


@dataclass(frozen=True)
class Rollout:
    """T steps of N cars. Cars carry on from one rollout to the next.

    A step that ends an episode moves no car, so its own inputs and features are the episode's final ones.
    """

    checkpoint: int
    """The number of the checkpoint that drove it."""
    inputs: Inputs
    """The policy's inputs for the valid steps only, in the order of `array[valid]`."""
    next_inputs: Inputs
    """[N]: its inputs after the last step."""
    features: np.ndarray
    """[T + 1, N, F]: privileged state, for the critic alone."""
    actions: np.ndarray
    log_probabilities: np.ndarray
    rewards: np.ndarray
    valid: np.ndarray
    terminated: np.ndarray
    """An incident ended the episode, so nothing follows."""
    truncated: np.ndarray
    """The lap or the time ended it, and the car could have driven on."""
    progress: np.ndarray
    """[episode]: the percentage reached by each episode that ended."""
    seconds: np.ndarray
    """[episode]: how long each lasted."""
    returns: np.ndarray
    """[episode]: the sum of each one's rewards, or NaN if its first steps are not known."""

    @property
    def steps(self) -> int:
        return int(self.valid.sum())

    def tally(self) -> Tally:
        totals = float(self.rewards.sum()), int(self.terminated.sum())
        return Tally(self.steps, *totals, self.progress, self.seconds, self.returns)

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Everything but the checkpoint's number, for sending."""
        arrays: dict[str, np.ndarray] = {}
        for field in fields(self)[1:]:
            value = getattr(self, field.name)
            if isinstance(value, dict):
                arrays |= {f"{field.name}/{name}": array for name, array in value.items()}
            else:
                arrays[field.name] = value
        return arrays

    @classmethod
    def from_arrays(cls, checkpoint: int, arrays: dict[str, np.ndarray]) -> "Rollout":
        values: dict = {}
        for key, array in arrays.items():
            field, _, name = key.partition("/")
            values[field] = values.get(field, {}) | {name: array} if name else array
        return cls(checkpoint, **values)


def sum_episodes(earned: Any, rewards: Any, ended: Any) -> Any:
    """The returns of the episodes that end in a rollout, from arrays or tensors [T, N].

    `earned` [N] holds what each car's episode has earned so far, and is brought up to date.
    """
    sums = 0 * rewards
    for t in range(len(rewards)):
        earned += rewards[t]
        sums[t] = earned
        earned[ended[t]] = 0
    return sums[ended]


def merged(rollouts: Sequence[Rollout]) -> Rollout:
    """Several workers' cars side by side, under the oldest's checkpoint. Short rollouts get invalid steps."""
    if len(rollouts) == 1:
        return rollouts[0]
    length = max(len(rollout.valid) for rollout in rollouts)

    def beside(arrays: list[np.ndarray]) -> np.ndarray:
        missing = (length - len(rollout.valid) for rollout in rollouts)
        padded = (np.pad(x, [(0, n)] + [(0, 0)] * (x.ndim - 1)) for x, n in zip(arrays, missing, strict=True))
        return np.concatenate(list(padded), axis=1)

    def each(field: str) -> list:
        return [getattr(rollout, field) for rollout in rollouts]

    # Inputs are in the order of the valid steps, which interleave once the cars are side by side.
    order = np.argsort(np.concatenate([np.nonzero(valid)[0] for valid in each("valid")]), kind="stable")
    stepwise = ("features", "actions", "log_probabilities", "rewards", "valid", "terminated", "truncated")
    names = rollouts[0].inputs
    return Rollout(
        checkpoint=min(each("checkpoint")),
        inputs={name: np.concatenate([inputs[name] for inputs in each("inputs")])[order] for name in names},
        next_inputs={
            name: np.concatenate([inputs[name] for inputs in each("next_inputs")]) for name in names
        },
        **{field: np.concatenate(each(field)) for field in ("progress", "seconds", "returns")},
        **{field: beside(each(field)) for field in stepwise},
    )
