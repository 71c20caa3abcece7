"""Arrays of records in the GPU's memory, which PyTorch owns and kernels share."""

import math
from typing import Any

import numpy as np
import torch
from numpy.typing import DTypeLike
from torch import Tensor

from racecar_rl.gpu.runtime import DEVICE


class Array:
    def __init__(self, raw: Tensor, dtype: np.dtype) -> None:
        self.raw, self.dtype, self.shape = raw, dtype, tuple(raw.shape[:-1])
        """Bytes [..., size of an element]."""

    @classmethod
    def zeros(cls, shape: tuple[int, ...], dtype: DTypeLike) -> "Array":
        dtype = np.dtype(dtype)
        return cls(torch.zeros((*shape, dtype.itemsize), dtype=torch.uint8, device=DEVICE), dtype)

    @classmethod
    def of(cls, host: np.ndarray) -> "Array":
        raw = np.frombuffer(bytearray(host.tobytes()), np.uint8).reshape(*host.shape, host.itemsize)
        return cls(torch.from_numpy(raw).to(DEVICE), host.dtype)

    def __getitem__(self, index: Any) -> "Array":
        return Array(self.raw[index], self.dtype)

    def ravel(self) -> "Array":
        return Array(self.raw.view(math.prod(self.shape), self.dtype.itemsize), self.dtype)

    def field(self, name: str) -> Tensor:
        """A view of one field of every record."""
        assert self.dtype.fields
        dtype, offset = self.dtype.fields[name][:2]
        values = self.raw[..., offset : offset + dtype.itemsize].view(getattr(torch, dtype.base.name))
        return values.view(*self.shape, *dtype.shape)

    def to_host(self) -> np.ndarray:
        return np.frombuffer(bytearray(self.raw.cpu().numpy().tobytes()), self.dtype).reshape(self.shape)


def uploaded(arrays: Any) -> Any:
    """A named tuple of arrays, with each copied to the GPU."""
    return type(arrays)(*map(Array.of, arrays))
