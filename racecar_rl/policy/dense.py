"""Networks of dense layers, run by our own kernels. In training they take the place of the ONNX graph.

The weights are one flat vector, in which each layer is padded to the sizes that `multiply` needs.
"""

import functools
import math
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from racecar_rl.kernels import device, kernel, unsigned
from racecar_rl.matrices import COLUMNS, ROWS, aligned_zeros, multiply
from racecar_rl.policy.architecture import WINDOW, Architecture, Branch
from racecar_rl.policy.graph import weights_of
from racecar_rl.policy.model import Model
from racecar_rl.policy.runner import OnnxPolicy
from racecar_rl.settings.sensors import Inputs

CHUNK = 128
"""The steps that pass through the layers together. Their values then stay in the processor's cache."""


class Layers(NamedTuple):
    weights: tuple[np.ndarray, ...]
    """Each [input, output]."""
    biases: tuple[np.ndarray, ...]


class Encoded(NamedTuple):
    """A batch of inputs. The first layer sees (pixels - offset) * scales, and then `values`."""

    pixels: np.ndarray
    scales: np.ndarray
    """0 for a pixel that is outside the window."""
    offset: float
    """NaN for the mean of the window."""
    values: np.ndarray


class Layout:
    """Where a network's weights lie in the flat vector. `places` has them under PyTorch's names and axes."""

    def __init__(self, branches: Sequence[Branch], sizes: Sequence[int], names: Sequence[str]) -> None:
        self._image = next((branch for branch in branches if branch.pooled), None)
        self._others = [branch for branch in branches if not branch.pooled]
        seen = np.ones(self._image.shape if self._image else 0, bool)
        if self._image and self._image.cropped:
            seen = seen[: WINDOW[0]]
            seen[:, WINDOW[1] :] = False
        self._scales = seen.ravel() * np.float32(self._image.scale if self._image else 0)
        columns, width = [], seen.size
        for branch in branches:
            columns.append(np.flatnonzero(seen) if branch.pooled else width + np.arange(branch.flat_size))
            width += 0 if branch.pooled else branch.flat_size
        self.widths = [math.ceil(width / ROWS) * ROWS, *(math.ceil(n / COLUMNS) * COLUMNS for n in sizes)]
        self.size = sum((a + 1) * b for a, b in pairwise(self.widths))
        self.places: dict[str, np.ndarray] = {}
        inputs = np.concatenate(columns)
        for name, size, weight, bias in zip(names, sizes, *self.layers(np.arange(self.size)), strict=True):
            self.places[f"{name}.weight"] = weight[inputs, :size].T.copy()
            self.places[f"{name}.bias"] = bias[:size]
            inputs = np.arange(size)

    @staticmethod
    @functools.lru_cache(maxsize=8)
    def of(architecture: Architecture, body: str = "middle") -> "Layout":
        names = [*(f"{body}.{i}" for i in range(len(architecture.middle))), "head"]
        return Layout(architecture.branches, (*architecture.middle, architecture.outputs), names)

    def layers(self, flat: np.ndarray) -> Layers:
        """Views of it."""
        blocks, start = [], 0
        for inputs, outputs in pairwise(self.widths):
            blocks.append(flat[start : start + (inputs + 1) * outputs].reshape(-1, outputs))
            start += blocks[-1].size
        return Layers(tuple(block[:-1] for block in blocks), tuple(block[-1] for block in blocks))

    def named(self, flat: np.ndarray) -> dict[str, np.ndarray]:
        return {name: flat.take(places) for name, places in self.places.items()}

    def fill(self, flat: np.ndarray, named: Mapping[str, np.ndarray]) -> None:
        """From those of `named` that fit."""
        for name, places in self.places.items():
            if name in named and named[name].shape == places.shape:
                flat[places] = named[name]

    def activations(self) -> tuple[np.ndarray, ...]:
        """Room for a chunk's inputs, and for each layer's outputs."""
        return tuple(aligned_zeros(CHUNK, width) for width in self.widths)

    def encode(self, inputs: Inputs) -> Encoded:
        count, image = len(next(iter(inputs.values()))), self._image
        others = [(inputs[each.name] - each.offset) * each.scale for each in self._others]
        values = np.concatenate([np.zeros((count, 0)), *others], axis=1, dtype=np.float32)
        pixels = inputs[image.name].reshape(count, math.prod(image.shape)) if image else np.zeros((count, 0))
        offset = image.offset if image and not image.cropped else math.nan
        return Encoded(np.require(pixels, np.uint8, ["C", "W"]), self._scales, offset, values)


class DenseNetwork:
    def __init__(self, layout: Layout, flat: np.ndarray | None = None) -> None:
        self.layout = layout
        self.flat = aligned_zeros(layout.size) if flat is None else flat
        self.layers = layout.layers(self.flat)
        self.activations = layout.activations()

    def __call__(self, inputs: Inputs) -> np.ndarray:
        """The head's outputs."""
        encoded = self.layout.encode(inputs)
        outputs = np.empty((len(encoded.values), len(self.layout.places["head.bias"])), np.float32)
        _infer(encoded, np.arange(len(outputs)), self.layers, self.activations, outputs)
        return outputs


class DensePolicy(OnnxPolicy):
    def __init__(self, model: Model, shortcut: bool = True) -> None:
        super().__init__(model, shortcut=True)
        self._network = DenseNetwork(Layout.of(model.manifest.architecture))
        self._network.layout.fill(self._network.flat, weights_of(model.graph))

    def outputs(self, inputs: Inputs) -> np.ndarray:
        outputs = self._network(inputs)
        if not self._discrete:
            return outputs
        odds = np.exp(outputs - outputs.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)


@kernel
def _infer(
    encoded: Encoded,
    steps: np.ndarray,
    layers: Layers,
    activations: tuple[np.ndarray, ...],
    outputs: np.ndarray,
) -> None:
    for first in range(0, len(steps), CHUNK):
        chunk = steps[first : first + CHUNK]
        forward(encoded, chunk, layers, activations)
        for row in range(len(chunk)):
            for column in range(outputs.shape[1]):
                outputs[first + row, column] = activations[-1][row, column]


@device
def forward(encoded: Encoded, steps: np.ndarray, layers: Layers, activations: tuple[np.ndarray, ...]) -> None:
    """Fill the activations, for at most a CHUNK of steps."""
    for row in range(len(steps)):
        _embed(encoded, steps[row], activations[0][row])
    for i in range(len(layers.weights)):
        below, x, bias = activations[i], activations[i + 1], layers.biases[i]
        multiply(below, layers.weights[i], x, len(steps), below.shape[1], False)
        least = np.float32(0.0 if i < len(layers.weights) - 1 else -math.inf)
        for row in range(len(steps)):
            for column in range(x.shape[1]):
                total = x[row, column] + bias[column]
                x[row, column] = least if total < least else total


@device
def _embed(encoded: Encoded, step: int, x: np.ndarray) -> None:
    pixels, scales, offset = encoded.pixels[step], encoded.scales, np.float32(encoded.offset)
    if math.isnan(offset):
        total = count = np.int32(0)
        for i in range(len(scales)):
            is_seen = np.int32(scales[i] != 0)
            total, count = np.int32(total + is_seen * np.int32(pixels[i])), np.int32(count + is_seen)
        offset = np.float32(total / count)
    for i in range(len(scales)):
        x[i] = (np.float32(pixels[i]) - offset) * scales[i]
    for i in range(encoded.values.shape[1]):
        x[unsigned(len(scales) + i)] = encoded.values[step, i]
