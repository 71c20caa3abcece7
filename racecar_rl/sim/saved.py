"""State that can be saved, as a flat mapping of named arrays."""

from collections.abc import Mapping

import numpy as np

Saved = Mapping[str, np.ndarray]


def nest(name: str, saved: Saved) -> dict[str, np.ndarray]:
    return {f"{name}/{key}": array for key, array in saved.items()}


def part(name: str, saved: Saved) -> dict[str, np.ndarray]:
    """What `nest` put under a name."""
    return {key.removeprefix(f"{name}/"): array for key, array in saved.items() if key.startswith(f"{name}/")}


def copy_into(arrays: Saved, saved: Saved) -> bool:
    """Fill every array from the saved one of its name. Does nothing, and says so, unless they all fit."""
    if not all(
        key in saved and (saved[key].shape, saved[key].dtype) == (x.shape, x.dtype)
        for key, x in arrays.items()
    ):
        return False
    for key, array in arrays.items():
        array[...] = saved[key]
    return True
