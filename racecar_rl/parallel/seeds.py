"""Independent random streams."""

import random
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np


def derive_seeds(count: int, seed: int | None, *key: int) -> list[int]:
    """Seeds unrelated to those of any other seed or key, as seed + i would not be. None gives new ones."""
    return np.random.SeedSequence(seed, spawn_key=key).generate_state(count, np.uint64).tolist()


@contextmanager
def global_generators(seed: int) -> Iterator[None]:
    """Seed Python's, NumPy's and a loaded PyTorch's, then put them back: inline they are the caller's."""
    for_python, for_numpy, for_torch = derive_seeds(3, seed)
    with ExitStack() as restore:
        restore.callback(random.setstate, random.getstate())
        random.seed(for_python)
        restore.callback(np.random.set_state, np.random.get_state())
        np.random.seed(divmod(for_numpy, 2**32))
        if torch := sys.modules.get("torch"):
            restore.callback(torch.set_rng_state, torch.get_rng_state())
            torch.default_generator.manual_seed(for_torch)
        yield
