"""The TensorFlow operations of DeepRacer's graphs and ours, in NumPy. Each takes attributes, then inputs."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from tensorboard.util.tensor_util import make_ndarray

MAX_VALUES = 2**27
"""In one tensor. The largest of DeepRacer's has 57 million."""


def _limit(*shape: int) -> None:
    if math.prod(shape) > MAX_VALUES:
        raise ValueError(f"it has more than {MAX_VALUES:,} values")


def _constant(attributes: Any) -> np.ndarray:
    tensor = attributes["value"].tensor
    _limit(*(axis.size for axis in tensor.tensor_shape.dim))
    return make_ndarray(tensor)


def _elementwise(function: np.ufunc) -> Callable[..., np.ndarray]:
    def operation(_: Any, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        _limit(*np.broadcast_shapes(x.shape, y.shape))
        return function(x, y)

    return operation


def _windows(attributes: Any, x: np.ndarray, size: Any) -> np.ndarray:
    """[batch, row, column, channel, row in window, column in window]"""
    if attributes["padding"].s != b"VALID" or attributes["data_format"].s not in (b"", b"NHWC"):
        raise ValueError("it pads its input, or has its channels first")
    if set(attributes["dilations"].list.i) - {1}:
        raise ValueError("it is dilated")
    _, down, across, _ = attributes["strides"].list.i
    windows = sliding_window_view(x, tuple(size), (1, 2))[:, ::down, ::across]
    _limit(*windows.shape)
    return windows


def _convolution(attributes: Any, x: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    windows = _windows(attributes, x, kernel.shape[:2])
    _limit(*windows.shape[:3], kernel.shape[3])
    return np.tensordot(windows, kernel, ((4, 5, 3), (0, 1, 2)))


def _product(attributes: Any, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    if attributes["transpose_a"].b or attributes["transpose_b"].b:
        raise ValueError("it transposes its input")
    _limit(len(x), y.shape[1])
    return x @ y


def _softmax(_: Any, x: np.ndarray) -> np.ndarray:
    powers = np.exp(x - x.max(axis=-1, keepdims=True))
    return powers / powers.sum(axis=-1, keepdims=True)


def _slice(_: Any, x: np.ndarray, begin: np.ndarray, size: np.ndarray) -> np.ndarray:
    return x[tuple(slice(a, None if n < 0 else a + n) for a, n in zip(begin, size, strict=True))]


def _strided_slice(attributes: Any, x: np.ndarray, *bounds: np.ndarray) -> np.ndarray:
    def index(axis: int, begin: int, end: int, step: int) -> int | slice:
        shrink, from_start, to_end = (
            attributes[f"{name}_mask"].i >> axis & 1 for name in ("shrink_axis", "begin", "end")
        )
        return begin if shrink else slice(None if from_start else begin, None if to_end else end, step)

    return x[tuple(index(axis, *each) for axis, each in enumerate(zip(*bounds, strict=True)))]


def _joined(join: Callable[..., np.ndarray], parts: tuple[np.ndarray, ...], axis: Any) -> np.ndarray:
    _limit(sum(part.size for part in parts))
    return join(parts, int(axis))


def _gather(_: Any, sizes: np.ndarray, indices: np.ndarray, axis: np.ndarray) -> np.ndarray:
    _limit(sizes.size, indices.size)
    return sizes.take(indices, int(axis))


OPERATIONS: dict[str, Callable[..., Any]] = {
    "Const": _constant,
    "Identity": lambda _, x: x,
    "StopGradient": lambda _, x: x,
    "Add": _elementwise(np.add),
    "AddV2": _elementwise(np.add),
    "BiasAdd": _elementwise(np.add),
    "Sub": _elementwise(np.subtract),
    "Mul": _elementwise(np.multiply),
    "RealDiv": _elementwise(np.divide),
    "Conv2D": _convolution,
    "AvgPool": lambda attributes, x: _windows(attributes, x, attributes["ksize"].list.i[1:3]).mean((4, 5)),
    "MatMul": _product,
    "Relu": lambda _, x: np.maximum(x, 0),
    "Tanh": lambda _, x: np.tanh(x),
    "Softmax": _softmax,
    "Shape": lambda _, x: x.shape,
    "Reshape": lambda _, x, shape: x.reshape(shape),
    "Transpose": lambda _, x, axes: x.transpose(axes),
    "Slice": _slice,
    "StridedSlice": _strided_slice,
    "Pack": lambda attributes, *parts: _joined(np.stack, parts, attributes["axis"].i),
    "ConcatV2": lambda _, *inputs: _joined(np.concatenate, inputs[:-1], inputs[-1]),
    "GatherV2": _gather,
    "Mean": lambda attributes, x, axes: x.mean(tuple(axes.flat), keepdims=attributes["keep_dims"].b),
    "Prod": lambda _, x, axes: x.prod(tuple(axes.flat)),
}
