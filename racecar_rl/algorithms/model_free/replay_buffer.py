"""A ring of past transitions, for learners that reuse them."""

import numpy as np
import torch
from torch import Tensor

from racecar_rl.state_dict import StateDict
from racecar_rl.training.rollout import Rollout

MAX_TRANSITIONS, MAX_BYTES = 1_000_000, 500_000_000


def transitions(rollout: Rollout) -> dict[str, np.ndarray]:
    """A rollout's valid steps, each with what followed it. A step that ends an episode follows itself."""
    valid, ended = rollout.valid, rollout.terminated | rollout.truncated
    # Where each step's inputs are, among the valid steps' and then the final ones.
    place = np.zeros((len(valid) + 1, valid.shape[1]), np.int64)
    place[:-1][valid], place[-1] = np.arange(rollout.steps), rollout.steps + np.arange(valid.shape[1])
    following = np.where(ended, place[:-1], place[1:])[valid]
    arrays = {
        "features": rollout.features[:-1][valid],
        "next_features": np.where(ended[..., None], rollout.features[:-1], rollout.features[1:])[valid],
        "actions": rollout.actions[valid],
        "rewards": rollout.rewards[valid].astype(np.float32),
        "continues": (~rollout.terminated[valid]).astype(np.float32),
    }
    for name, inputs in rollout.inputs.items():
        arrays[name] = inputs
        arrays[f"next_{name}"] = np.concatenate([inputs, rollout.next_inputs[name]])[following]
    return arrays


class ReplayBuffer:
    """Holds the run's steps from number `oldest` up to `end`. Step n is in place n modulo the capacity."""

    def __init__(self) -> None:
        self._arrays: dict[str, np.ndarray] = {}
        self._capacity = self.oldest = self.end = 0

    def add(self, arrays: StateDict, first: int) -> None:
        """Steps that are numbered from `first`."""
        if not self._arrays:
            self._capacity = min(MAX_TRANSITIONS, MAX_BYTES // sum(x[0].nbytes for x in arrays.values()))
            self._arrays = {
                name: np.empty((self._capacity, *x.shape[1:]), x.dtype) for name, x in arrays.items()
            }
        self.skip_to(first)
        self.end += len(arrays["rewards"])
        self.oldest = max(self.oldest, self.end - self._capacity)
        for name, array in arrays.items():
            self._arrays[name][np.arange(first, self.end) % self._capacity] = array

    def skip_to(self, step: int) -> None:
        """After a gap, the earlier steps are forgotten."""
        if step != self.end:
            self.oldest = self.end = step

    def between(self, first: int, end: int) -> StateDict:
        return self._take(np.arange(first, end))

    def sample(self, count: int, random: np.random.Generator) -> dict[str, Tensor]:
        return {
            name: torch.from_numpy(x)
            for name, x in self._take(random.integers(self.oldest, self.end, count)).items()
        }

    def _take(self, numbers: np.ndarray) -> StateDict:
        return {name: array[numbers % self._capacity] for name, array in self._arrays.items()}
