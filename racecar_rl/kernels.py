"""How kernels are compiled and cached, and the random streams that they draw from.

A `@device` function works on one world or car and never allocates, so that its source can also be
compiled for a GPU. A `@kernel` is the CPU loop that calls such functions over a batch; `gpu.launch` gives
each call a thread instead.
"""

import functools
import hashlib
import math
import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.core.caching import UserProvidedCacheLocator
from numba.extending import register_jitable

from racecar_rl.cache import cache_folder
from racecar_rl.heartbeat import activities

Record: TypeAlias = Any
"""One element of a structured array. Kernels read and write its fields as attributes."""

Function = TypeVar("Function", bound=Callable[..., Any])

# Without the run-time, numba neither counts references to array arguments nor allows allocation.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy"}
_PACKAGE = Path(__file__).parent
_IMPORT = re.compile(r"^from (racecar_rl[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


class _Compiling(event.Listener):
    ACTIVITY = "Compiling, which is needed only once"

    def on_start(self, _: Any) -> None:
        activities.append(self.ACTIVITY)

    def on_end(self, _: Any) -> None:
        activities.remove(self.ACTIVITY)


event.register("numba:compile", _Compiling())


def record(**fields: Any) -> np.dtype:
    """The dtype of a structured array with the given fields."""
    return np.dtype(list(fields.items()), align=True)


def device(function: Function) -> Function:
    """Make a function callable from kernels. Called from Python, it runs uncompiled."""
    return cast(Function, register_jitable(**_OPTIONS)(function))


def kernel(function: Function) -> Function:
    """Compile a function on its first call, and keep the result in the user's cache folder."""
    locators = f"{__name__}.{SharedLocator.__name__},InTreeCacheLocator,UserWideCacheLocator"
    with cache_for(function), _configured("CACHE_LOCATOR_CLASSES", locators):
        return cast(Function, numba.njit(cache=True, nogil=True, **_OPTIONS)(function))


class SharedLocator(UserProvidedCacheLocator):
    """Lets all copies of the same source share their kernels, such as a checkout and its colcon build."""

    @classmethod
    def get_suitable_cache_subpath(cls, py_file: str) -> str:
        return f"{Path(py_file).parent.name}-numba{numba.__version__}-numpy{np.__version__}"

    def get_source_stamp(self) -> None:
        """`cache_for` has named the folder after the source."""


def cache_for(function: Callable[..., Any]) -> AbstractContextManager[None]:
    """Choose the cache folder of the kernels that are declared in this block.

    numba notices edits to a kernel's own file only, so the folder is named after the source of every
    module that the function could call into.
    """
    digest = hashlib.sha256()
    for module in sorted(_reachable(function.__module__)):
        digest.update(_source(module).encode())
    folder = Path(numba.config.CACHE_DIR or cache_folder()) / digest.hexdigest()[:16]
    return _configured("CACHE_DIR", str(folder))


@contextmanager
def _configured(name: str, value: str) -> Iterator[None]:
    """The user's own numba functions keep the user's setting."""
    users = getattr(numba.config, name)
    setattr(numba.config, name, value)
    try:
        yield
    finally:
        setattr(numba.config, name, users)


@functools.cache
def _source(module: str) -> str:
    path = _PACKAGE.joinpath(*module.split(".")[1:]).with_suffix(".py")
    return path.read_text(encoding="utf-8") if path.is_file() else ""


@functools.cache
def _reachable(module: str) -> frozenset[str]:
    imported = []
    for parent, names in _IMPORT.findall(_source(module)):
        is_package = not _source(parent)  # the names are then modules
        imported += [f"{parent}.{name}" for name in re.findall(r"\w+", names)] if is_package else [parent]
    return frozenset([module]).union(*map(_reachable, imported))


@device
def scramble(bits: np.uint64) -> np.uint64:
    """SplitMix64's output function."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@device
def seed_stream(owner: Record, seed: int, index: int) -> None:
    """Start `owner.random` on the stream that belongs to (seed, index), whatever the batch size."""
    owner.random = scramble(scramble(np.uint64(seed) + np.uint64(1)) + np.uint64(index))


@device
def uniform(owner: Record, low: float, high: float) -> float:
    owner.random += np.uint64(0x9E3779B97F4A7C15)
    return low + (high - low) * float(scramble(owner.random) >> np.uint64(11)) * 2.0**-53


@device
def gaussian(owner: Record) -> float:
    radius = math.sqrt(-2.0 * math.log(1.0 - uniform(owner, 0.0, 1.0)))
    return radius * math.cos(uniform(owner, 0.0, 2.0 * math.pi))


@device
def floor(value: float) -> int:
    """On a GPU, math's own gives a float."""
    return int(np.int64(math.floor(value)))


@device
def ceil(value: float) -> int:
    return -floor(-value)


@device
def unsigned(index: int) -> int:
    """An index that needs no test for counting from the end, so that a loop over it can be vectorised."""
    return np.uint64(index)  # type: ignore[return-value]


@device
def clip(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)
