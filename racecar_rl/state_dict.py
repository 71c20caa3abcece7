"""State that can be saved, as a flat mapping of named arrays."""

from collections.abc import Mapping

import numpy as np

StateDict = Mapping[str, np.ndarray]


def nest(name: str, saved: StateDict) -> dict[str, np.ndarray]:
    return {f"{name}/{key}": array for key, array in saved.items()}


def part(name: str, saved: StateDict) -> dict[str, np.ndarray]:
    """What `nest` put under a name."""
    return {key.removeprefix(f"{name}/"): array for key, array in saved.items() if key.startswith(f"{name}/")}


def copy_into(arrays: StateDict, saved: StateDict) -> bool:
    """Fill every array from the saved one of its name. Unless all fit, fill none and return False."""
    if not all(key in saved and _fits(saved[key], array) for key, array in arrays.items()):
        return False
    for key, array in arrays.items():
        names = saved[key].dtype.names
        (array[list(names)] if names else array)[...] = saved[key]
    return True


def _fits(saved: np.ndarray, array: np.ndarray) -> bool:
    """Records that an earlier release saved may lack fields."""
    has_all = bool(saved.dtype.names) and set(saved.dtype.names or ()) <= set(array.dtype.names or ())
    return saved.shape == array.shape and (has_all or saved.dtype == array.dtype)
