"""Runs a `@device` function on the GPU, with a thread for each index."""

import functools
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from racecar_rl.gpu.arrays import Array
from racecar_rl.gpu.runtime import DEVICE, SIMULATED
from racecar_rl.kernels import cache_for, device

vars(np).setdefault("row_stack", np.vstack)  # numba-cuda 0.30 refers to it, and NumPy 2.5 has dropped it

from numba import cuda  # noqa: E402

warnings.filterwarnings("ignore", ".*Grid size .* under-utilization")  # a few cars are the user's choice

_BLOCK = 32
"""Threads. Small blocks spread a few thousand worlds over all of the GPU's processors."""


def launch(function: Callable[..., None], count: int, *arguments: object) -> None:
    """Queue `function(i, *arguments)` for each i below `count`, in order with PyTorch's own work."""
    stream = 0 if SIMULATED else cuda.external_stream(torch.cuda.current_stream().cuda_stream)
    _kernel(function)[-(-count // _BLOCK), _BLOCK, stream](count, tuple(map(_shared, arguments)))


def try_kernel() -> None:
    """Compile and run the smallest kernel, which needs every CUDA library that the others do."""
    numbers = torch.zeros(2, dtype=torch.int64, device=DEVICE)
    launch(_count, len(numbers), numbers)
    if numbers.tolist() != [1, 2]:
        raise RuntimeError("a trial kernel gave a wrong result")


@device
def _count(i: int, numbers: np.ndarray) -> None:
    numbers[i] = i + 1


@functools.cache
def _kernel(function: Callable[..., None]) -> Any:
    def each(count: int, arguments: tuple) -> None:
        i = cuda.grid(1)
        if i < count:
            function(i, *arguments)

    each.__qualname__ = function.__name__  # which names its cache files, and it in a profile
    with cache_for(function):
        return cuda.jit(cache=True)(each)


def _shared(value: Any) -> Any:
    """As a kernel takes it. Nothing is copied."""
    if isinstance(value, tuple):
        return type(value)(*map(_shared, value))
    if isinstance(value, torch.Tensor):
        return value.numpy() if SIMULATED else cuda.as_cuda_array(value, sync=False)
    if not isinstance(value, Array):
        return value
    assert value.raw.is_contiguous()
    if SIMULATED:
        array = value.raw.numpy().reshape(-1).view(value.dtype).reshape(value.shape)
        return array.view(np.recarray) if value.dtype.names else array
    interface = {"shape": value.shape, "typestr": value.dtype, "data": (value.raw.data_ptr(), False)}
    return cuda.from_cuda_array_interface(interface | {"version": 3}, owner=value.raw, sync=False)
