"""Puts a compact network inside one of DeepRacer's own, so that both compute the same outputs.

DeepRacer's convolutions then only average blocks of pixels and hand them on, and its dense layers hold ours.
The units that this leaves free get random weights that nothing listens to yet, so that training can use them.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from racecar_rl.policy.architecture import DEEP, SHALLOW, WINDOW, Architecture, Branch, architecture
from racecar_rl.policy.graph import build_graph
from racecar_rl.policy.model import Manifest, Model
from racecar_rl.policy.weights import checked_weights, weight_shapes
from racecar_rl.settings.sensors import CROP_ROWS, POOL

Weights = dict[str, np.ndarray]
Span = tuple[int, ...]
"""Along one axis of an image: the pixels that a channel adds up, counted from the first that it can see."""


def can_embed(manifest: Manifest, shallow: bool) -> bool:
    """In any of DeepRacer's networks, or else in the `shallow` one."""
    if manifest.network == "declared":
        return manifest.metadata.network == SHALLOW or not shallow
    if manifest.is_custom or not all(each.cropped for each in manifest.architecture.branches if each.pooled):
        return False
    return _fits(manifest, SHALLOW) or (_fits(manifest, DEEP) and not shallow)


def embed(model: Model, source: str) -> Model:
    """In the shallow network if that has enough layers. `can_embed` must hold."""
    manifest, ours = model.manifest, checked_weights(model, source)
    if manifest.network == "declared":
        return model
    metadata = replace(manifest.metadata, network=SHALLOW if _fits(manifest, SHALLOW) else DEEP)
    guest, host = manifest.architecture, architecture(metadata, "declared")
    weights = _fresh_weights(host)
    first, bias, columns = _first_layer(guest, host, ours, weights)
    _hold(weights, "middle.0", first, bias, columns)
    for i in range(1, len(host.middle)):
        if i < len(guest.middle):
            _hold(weights, f"middle.{i}", ours[f"middle.{i}.weight"], ours[f"middle.{i}.bias"])
        else:
            _hold(weights, f"middle.{i}", np.eye(guest.middle[-1]))
    _hold(weights, "head", ours["head.weight"], ours["head.bias"])
    declared = manifest.model_copy(update={"metadata": metadata, "network": "declared"})
    return Model(declared, build_graph(host, weights))


def _fits(manifest: Manifest, network: str) -> bool:
    """The host's further layers hand our last one on."""
    host = architecture(replace(manifest.metadata, network=network), "declared").middle
    guest = manifest.architecture.middle
    return len(guest) <= len(host) and all(guest[: i + 1][-1] <= width for i, width in enumerate(host))


def _fresh_weights(host: Architecture) -> Weights:
    """Glorot's, as DeepRacer starts with."""
    random, weights = np.random.default_rng(0), {}
    for name, shape in weight_shapes(host).items():
        reach = math.sqrt(6 / (math.prod(shape[2:]) * (shape[0] + shape[1]))) if shape[1:] else 0.0
        weights[name] = reach * (2 * random.random(shape, np.float32) - 1)
    return weights


def _hold(
    weights: Weights,
    layer: str,
    weight: np.ndarray,
    bias: np.ndarray | float = 0.0,
    columns: np.ndarray | None = None,
) -> None:
    """The layer's first units become these. They hear only `columns`, by default the first inputs."""
    units, inputs = weight.shape
    weights[f"{layer}.weight"][:units] = 0
    weights[f"{layer}.weight"][:units, np.arange(inputs) if columns is None else columns] = weight
    weights[f"{layer}.bias"][:units] = bias


def _first_layer(
    guest: Architecture, host: Architecture, ours: Weights, weights: Weights
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Make the host's branches hand their inputs on.

    Returns our first layer's weight and bias for what they give, and where among their outputs that is.
    """
    bias, parts, columns = ours["middle.0.bias"].astype(np.float64), [], []
    our_start = their_start = 0
    for number, (small, large) in enumerate(zip(guest.branches, host.branches, strict=True)):
        part = ours["middle.0.weight"][:, our_start : our_start + small.flat_size].astype(np.float64)
        if small.cropped:
            part -= part.mean(axis=1, keepdims=True)  # which takes the image's own mean away
            places = _hand_on_image(large, f"branches.{number}.convolutions", weights)
        else:
            places = np.arange(small.flat_size)
            for i in range(len(large.dense)):  # no range is negative, so each passes a ReLU
                _hold(weights, f"branches.{number}.dense.{i}", np.eye(small.flat_size))
        bias -= small.offset * small.scale * part.sum(axis=1)
        parts.append(part * small.scale / large.scale)
        columns.append(their_start + places)
        our_start += small.flat_size
        their_start += (large.flat_size, *large.dense)[-1]
    return np.hstack(parts), bias, np.concatenate(columns)


def _hand_on_image(branch: Branch, path: str, weights: Weights) -> np.ndarray:
    """Returns the output that holds each pooled pixel, by row, column and camera."""
    layers, cameras = branch.convolutions, branch.shape[2]
    strides = np.cumprod([1, *(layer.stride for layer in layers)]).tolist()
    """Pixels between neighbouring inputs of each layer, and between the last one's outputs."""
    reach = 1 + sum((layer.size - 1) * stride for layer, stride in zip(layers, strides, strict=False))
    rows, columns = (
        _places(range(first, first + cells * POOL, POOL), pixels, reach, strides[-1])
        for first, cells, pixels in zip((CROP_ROWS, 0), WINDOW, branch.shape, strict=False)
    )
    channels = _channels([span for _, span in rows], [span for _, span in columns], cameras)
    width = (branch.shape[1] - reach) // strides[-1] + 1
    outputs = [
        (row * width + column) * layers[-1].filters + channels[down, across, camera]
        for (row, down), (column, across), camera in product(rows, columns, range(cameras))
    ]

    for i in reversed(range(len(layers))):
        size, kernel = layers[i].size, weights[f"{path}.{i}.weight"]
        reach -= (size - 1) * strides[i]
        taps = {span: _taps(span, size, strides[i], reach) for key in channels for span in key[:2]}
        below = _channels(
            [rest for down, _, _ in channels for rest in taps[down].values()],
            [rest for _, across, _ in channels for rest in taps[across].values()],
            cameras,
        )
        kernel[: len(channels)] = 0
        for (down, across, camera), channel in channels.items():
            for (row, rest_down), (column, rest_across) in product(taps[down].items(), taps[across].items()):
                kernel[channel, below[rest_down, rest_across, camera], row, column] = 1 if i else POOL**-2
        channels = below
    return np.array(outputs)


def _places(starts: range, pixels: int, reach: int, stride: int) -> list[tuple[int, Span]]:
    """For each block of pixels along an axis, an output that sees it, and where. Spans are reused."""
    outputs = range((pixels - reach) // stride + 1)
    places: list[tuple[int, Span]] = []
    for start in starts:
        spans = {i: tuple(range(start - i * stride, start - i * stride + POOL)) for i in outputs}
        seeing = [(i, span) for i, span in spans.items() if span[0] >= 0 and span[-1] < reach]
        known = {span for _, span in places}
        places.append(next((place for place in seeing if place[1] in known), seeing[0]))
    return places


def _taps(span: Span, size: int, stride: int, reach: int) -> dict[int, Span]:
    """Shares a span out among the taps of a kernel, whose inputs each see `reach` pixels."""
    taps: dict[int, Span] = {}
    tap = 0
    for pixel in span:
        if not taps or pixel - tap * stride >= reach:
            tap = min(pixel // stride, size - 1)
        taps[tap] = (*taps.get(tap, ()), pixel - tap * stride)
    return taps


def _channels(
    down: Sequence[Span], across: Sequence[Span], cameras: int
) -> dict[tuple[Span, Span, int], int]:
    """A channel for each pair of spans in each camera."""
    keys = product(sorted(set(down)), sorted(set(across)), range(cameras))
    return {key: number for number, key in enumerate(keys)}
