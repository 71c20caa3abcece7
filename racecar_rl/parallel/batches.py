"""Batches of a space's values: an array, or dictionaries and tuples of arrays, as in Gymnasium."""

import mmap
import os
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import Space, spaces
from gymnasium.vector.utils import concatenate, create_empty_array

_ALIGNMENT = 64


def has_fixed_size(space: Space) -> bool:
    if isinstance(space, spaces.Dict):
        return all(map(has_fixed_size, space.values()))
    if isinstance(space, spaces.Tuple):
        return all(map(has_fixed_size, space))
    return isinstance(space, spaces.Box | spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary)


def stack(space: Space, values: Sequence[Any]) -> Any:
    empty: Any = create_empty_array(space, len(values))
    return concatenate(space, values, empty)


def pick(batch: Any, index: int | slice) -> Any:
    """Index every array or list of a batch."""
    if isinstance(batch, dict):
        return {key: pick(part, index) for key, part in batch.items()}
    if isinstance(batch, tuple):
        return tuple(pick(part, index) for part in batch)
    return batch[index]


class SharedBatch:
    """A batch in memory that has no name, so that it goes with the last process that holds it. Linux only."""

    def __init__(self, space: Space, count: int) -> None:
        self._file = os.fdopen(_nameless_file(), "r+b", buffering=0)
        self.path = Path(f"/proc/{os.getpid()}/fd/{self._file.fileno()}")
        self.arrays = map_batch(self.path, space, count)

    def close(self) -> None:
        self.arrays = None
        self._file.close()

    @staticmethod
    def can_hold(space: Space) -> bool:
        return sys.platform == "linux" and has_fixed_size(space)


def _nameless_file() -> int:
    if hasattr(os, "memfd_create"):
        return os.memfd_create("racecar_rl-batch")
    descriptor, name = tempfile.mkstemp(prefix="racecar_rl-batch", dir="/dev/shm")  # as in conda's Python
    Path(name).unlink()
    return descriptor


def map_batch(path: Path, space: Space, count: int) -> Any:
    """The batch whose arrays lie one after another in a file, which is given their size."""
    offsets = [0]

    def measure(shape: tuple[int, ...], dtype: Any) -> None:
        size = int(np.prod(shape)) * np.dtype(dtype).itemsize
        offsets.append(offsets[-1] + (size // _ALIGNMENT + 1) * _ALIGNMENT)

    create_empty_array(space, count, measure)
    with path.open("r+b") as file:
        file.truncate(offsets[-1])
        memory = mmap.mmap(file.fileno(), 0)
    return create_empty_array(
        space, count, lambda shape, dtype: np.ndarray(shape, dtype, memory, offsets.pop(0))
    )
