"""The layers of a policy network, as data. PyTorch trains it, and the ONNX graph is written from it."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

from racecar_rl.settings.actions import DiscreteActions
from racecar_rl.settings.metadata import ModelMetadata
from racecar_rl.settings.sensors import CAMERAS, INPUTS, input_shape

NetworkKind = Literal["compact", "shallow", "convolutional", "declared"]

WINDOW = 19, 39
"""The rows and columns of a pooled image that DeepRacer's own convolutions can pass on to a dense layer."""


class Convolution(NamedTuple):
    """Without padding. DeepRacer's dense layers before the flatten are convolutions of size 1."""

    filters: int
    size: int = 1
    stride: int = 1


@dataclass(frozen=True)
class Branch:
    """One sensor's layers. Each has a bias and a ReLU."""

    name: str
    shape: tuple[int, ...]
    """Of its input, after any pooling; images are rows, columns, channels."""
    pooled: bool = False
    cropped: bool = False
    """The layers then see only WINDOW, and the offset is that window's own mean grey.

    With a fixed offset, a bright floor pushes most units below zero for good in the first updates.
    """
    offset: float = 0.0
    scale: float = 1.0
    """The layers see (input - offset) * scale."""
    convolutions: tuple[Convolution, ...] = ()
    dense: tuple[int, ...] = ()

    @property
    def flat_size(self) -> int:
        """Values after the convolutions, flattened by row, column, then channel."""
        shape = (*WINDOW, self.shape[2]) if self.cropped else self.shape
        for filters, size, stride in self.convolutions:
            shape = (*((side - size) // stride + 1 for side in shape[:2]), filters)
        return math.prod(shape)


@dataclass(frozen=True)
class Architecture:
    branches: tuple[Branch, ...]
    middle: tuple[int, ...]
    outputs: int
    discrete: bool
    """The outputs are then probabilities; otherwise they are the mean steering and speed."""

    @property
    def is_dense(self) -> bool:
        """Whether the middle layers see the inputs themselves."""
        return not any(branch.convolutions or branch.dense for branch in self.branches)


def _convolutions(*layers: tuple[int, ...]) -> tuple[Convolution, ...]:
    return tuple(Convolution(*layer) for layer in layers)


SHALLOW, DEEP = "DEEP_CONVOLUTIONAL_NETWORK_SHALLOW", "DEEP_CONVOLUTIONAL_NETWORK_DEEP"
_IMAGE_LAYERS = {
    SHALLOW: _convolutions((32, 8, 4), (64, 4, 2), (64, 3, 1)),
    "DEEP_CONVOLUTIONAL_NETWORK": _convolutions((32, 5, 2), (32, 3, 1), (64, 3, 2), (64, 3, 1), (64,)),
    DEEP: _convolutions((32, 8, 4), (32, 4, 2), (64, 4, 2), (64, 3, 1), (512,), (512,)),
}
_DEEPER_STEREO = _convolutions((32, 3, 1), (64, 3, 2), (64, 3, 1), (128, 3, 2), (128, 3, 1))


def architecture(
    metadata: ModelMetadata, kind: NetworkKind, cropped: bool = True, hidden: tuple[int, ...] = ()
) -> Architecture:
    """The compact networks of format version 1 are not `cropped`."""
    middle = hidden or {"compact": (128, 64), "shallow": (128,)}.get(kind, (256, 128))
    if kind == "declared":
        middle = ((256, 128) if metadata.network == DEEP else (512,)) + (256,) * (metadata.algorithm == "sac")
    branches = tuple(
        _declared_branch(name, metadata)
        if kind == "declared"
        else _pooled_branch(name, metadata, kind, cropped)
        for name in sorted(metadata.sensors)
    )
    return Architecture(
        branches, middle, metadata.actions.size, isinstance(metadata.actions, DiscreteActions)
    )


def _pooled_branch(name: str, metadata: ModelMetadata, kind: NetworkKind, cropped: bool) -> Branch:
    shape = input_shape(name, metadata, pooled=True)
    if name not in CAMERAS:
        # Centred on "nothing near", so that a clear road adds nothing.
        return Branch(name, shape, offset=INPUTS[name].clear, scale=2.0)
    if cropped and kind != "convolutional":
        return Branch(name, shape, pooled=True, cropped=True, scale=1 / 64)
    layers = _convolutions((24, 4, 2), (32, 3, 2)) if kind == "convolutional" else ()
    return Branch(name, shape, pooled=True, offset=64.0, scale=1 / 128, convolutions=layers)


def _declared_branch(name: str, metadata: ModelMetadata) -> Branch:
    shape = input_shape(name, metadata)
    if name not in CAMERAS:
        return Branch(name, shape, dense=(256, 256))
    layers = _IMAGE_LAYERS[SHALLOW if name == "observation" else metadata.network]
    if name == "STEREO_CAMERAS" and metadata.network != SHALLOW:
        layers = _DEEPER_STEREO
    return Branch(name, shape, scale=1 / 255, convolutions=layers)
