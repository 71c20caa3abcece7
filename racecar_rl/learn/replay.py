"""A ring of past transitions, for learners that reuse them."""

import numpy as np
import torch
from torch import Tensor

from racecar_rl.learn.segment import Segment

MAX_TRANSITIONS, MAX_BYTES = 1_000_000, 500_000_000


def transitions(segment: Segment) -> dict[str, np.ndarray]:
    """A segment's valid steps, each with what followed it. A step that ends an episode follows itself."""
    valid, ended = segment.valid, segment.terminated | segment.truncated
    # Where each step's inputs are, among the valid steps' and then the final ones.
    place = np.zeros((len(valid) + 1, valid.shape[1]), np.int64)
    place[:-1][valid], place[-1] = np.arange(segment.steps), segment.steps + np.arange(valid.shape[1])
    following = np.where(ended, place[:-1], place[1:])[valid]
    arrays = {
        "features": segment.features[:-1][valid],
        "next_features": np.where(ended[..., None], segment.features[:-1], segment.features[1:])[valid],
        "actions": segment.actions[valid],
        "rewards": segment.rewards[valid].astype(np.float32),
        "continues": (~segment.terminated[valid]).astype(np.float32),
    }
    for name, inputs in segment.inputs.items():
        arrays[name], arrays[f"next_{name}"] = (
            inputs,
            np.concatenate([inputs, segment.next_inputs[name]])[following],
        )
    return arrays


class Replay:
    def __init__(self) -> None:
        self._arrays: dict[str, np.ndarray] = {}
        self._capacity = self._added = 0

    def __len__(self) -> int:
        return min(self._added, self._capacity)

    def add(self, arrays: dict[str, np.ndarray]) -> None:
        if not self._arrays:
            self._capacity = min(MAX_TRANSITIONS, MAX_BYTES // sum(x[0].nbytes for x in arrays.values()))
            self._arrays = {
                name: np.empty((self._capacity, *x.shape[1:]), x.dtype) for name, x in arrays.items()
            }
        count = len(arrays["rewards"])
        places = (self._added + np.arange(count)) % self._capacity
        for name, array in arrays.items():
            self._arrays[name][places] = array
        self._added += count

    def sample(self, count: int, random: np.random.Generator) -> dict[str, Tensor]:
        chosen = random.integers(len(self), size=count)
        return {name: torch.from_numpy(array[chosen]) for name, array in self._arrays.items()}
