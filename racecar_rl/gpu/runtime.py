"""The GPU itself, or numba's simulator of one, under which tensors stay on the CPU."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec

import numba
import torch

from racecar_rl.errors import InputError, RacecarError

SIMULATED = bool(numba.config.ENABLE_CUDASIM)
DEVICE = torch.device("cpu" if SIMULATED else "cuda")
EAGER = SIMULATED or os.environ.get("RACECAR_CUDA_GRAPHS") == "0"
"""Without CUDA graphs, an error is raised where it happens."""


def require_gpu() -> None:
    if SIMULATED:
        return
    if not torch.cuda.is_available():
        cause = "PyTorch finds none" if torch.version.cuda else "this build of PyTorch cannot use one"
        raise InputError(f"--device cuda needs an NVIDIA GPU, and {cause}. --device cpu trains without one.")
    install = f"pip install 'numba-cuda[cu{str(torch.version.cuda).partition('.')[0]}]'"
    if not find_spec("numba_cuda"):
        raise InputError(f"--device cuda needs numba-cuda: {install}")
    try:
        from racecar_rl.gpu.launch import try_kernel

        try_kernel()
    except Exception as error:  # each missing CUDA library raises a kind of its own
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"numba-cuda cannot run a kernel on this GPU ({cause}). Try: {install}") from error


@contextmanager
def using_gpu() -> Iterator[None]:
    require_gpu()
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.benchmark = True
    try:
        yield
    except torch.OutOfMemoryError:
        raise RacecarError(
            "The GPU's memory is full. Try fewer --cars, or a smaller --segment-steps or --batch-size."
        ) from None


class Replayed:
    """Work that always uses the same tensors, and never waits for a result.

    After its first calls it is a CUDA graph, whose launch costs as little as one kernel's.
    """

    def __init__(self, work: Callable[[], None], warm_ups: int) -> None:
        """The first calls must do all the compiling, tuning and lasting allocation."""
        self._work, self._warm_ups = work, warm_ups
        self._stream = None if EAGER else torch.cuda.Stream()
        self._graph: torch.cuda.CUDAGraph | None = None

    def __call__(self) -> None:
        if self._stream is None:
            self._work()
        elif self._warm_ups:
            self._warm_ups -= 1
            torch.cuda.synchronize()
            with torch.cuda.stream(self._stream):
                self._work()
            torch.cuda.synchronize()
        else:
            if self._graph is None:
                self._graph = torch.cuda.CUDAGraph()
                with torch.cuda.graph(self._graph, stream=self._stream):
                    self._work()
            self._graph.replay()
