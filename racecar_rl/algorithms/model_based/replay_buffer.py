"""Real steps, and each ensemble member's split of them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

BLOCK = 5
"""Of each block of this many steps, a member validates with one and trains on the rest."""


class Transitions(NamedTuple):
    """Rewards and endings are not here, because the learner can work them out."""

    inputs: np.ndarray
    """[step, input]: the state and the action."""
    changes: np.ndarray
    starts: np.ndarray
    """[episode, 2]: the course and arc at which each episode began."""


def joined(batches: Sequence[Transitions], most: int) -> Transitions:
    """The newest `most` rows, or a few less: whole blocks are dropped, so that the rest keep their sides."""
    inputs, changes, starts = map(np.concatenate, zip(*batches, strict=True))
    first = -(-max(len(inputs) - most, 0) // BLOCK) * BLOCK
    return Transitions(inputs[first:], changes[first:], starts[-most:])


class SplitBuffer:
    """First in, first out. A step never changes sides, and waits until its block is whole."""

    data: Transitions

    def __init__(self, members: int, size: int, random: np.random.Generator) -> None:
        self._size, self._random = size, random
        self._held_out = np.zeros((members, 0), int)
        self.received = 0

    def add(self, batches: Sequence[Transitions]) -> None:
        self.data = joined([self.data, *batches] if self.received else batches, self._size)
        before, self.received = self.received, self.received + sum(len(batch.inputs) for batch in batches)
        new_blocks = self.received // BLOCK - before // BLOCK
        new = self._random.integers(BLOCK, size=(len(self._held_out), new_blocks))
        held_out = np.hstack([self._held_out, new])
        self._held_out = held_out[:, held_out.shape[1] - len(self.data.inputs) // BLOCK :]

    def split(self) -> tuple[np.ndarray, np.ndarray]:
        """[member, row]: the rows of `data` to train on, and those to validate with."""
        members, blocks = self._held_out.shape
        rows = BLOCK * np.arange(blocks)[:, None] + (self._held_out[..., None] + np.arange(BLOCK)) % BLOCK
        return rows[..., 1:].reshape(members, -1), rows[..., 0]
