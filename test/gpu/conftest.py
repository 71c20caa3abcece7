"""These tests use the GPU if there is one, and otherwise numba's simulator of one."""

import warnings
from importlib.util import find_spec

import numba
import pytest
import torch

numba.config.ENABLE_CUDASIM = int(not (torch.cuda.is_available() and find_spec("numba_cuda")))

import racecar_rl.gpu.launch  # noqa: E402, F401 - numba chooses when it is first imported


@pytest.fixture(autouse=True)
def wrapping_quietly():
    """The simulator does a kernel's arithmetic with NumPy, which warns when a random stream wraps round."""
    warnings.filterwarnings("ignore", "overflow encountered")
