"""The action-conditioned recurrent network, written once for NumPy's arrays and PyTorch's tensors."""

import functools
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import numpy as np
from onnx import helper, numpy_helper
from threadpoolctl import ThreadpoolController

from racecar_rl.policy.gcg.design import Cue, Design
from racecar_rl.policy.graph import serialised
from racecar_rl.settings.sensors import SENSOR_SHAPES, Sensor

Array = Any
FRAME = SENSOR_SHAPES[Sensor.POOLED_CAMERA][:2]
_CONVOLUTIONS = ((16, 4, 2), (16, 3, 2))
"""Filters, size and stride."""
_IMAGE, _JOINED, _SMALL = 64, 128, 16
_GATES = {"rnn": 1, "gru": 3, "lstm": 4, "multiplicative-lstm": 4}
_GOAL_GAIN = 4
"""A goal is one input among some eighty. From -1 to 1, a lane goal is hardly heeded."""
WHITENING = "encoder.whitening"
"""The layer that is fitted to the readings' statistics, and not by gradients."""


class Maths(NamedTuple):
    """What the two libraries spell differently."""

    array: Callable[[np.ndarray], Array]
    relu: Callable[[Array], Array]
    tanh: Callable[[Array], Array]
    sigmoid: Callable[[Array], Array]
    join: Callable[[list[Array], int], Array]
    running_max: Callable[[Array], Array]


NUMPY = Maths(
    array=np.asarray,
    relu=lambda x: np.maximum(x, 0),
    tanh=np.tanh,
    sigmoid=lambda x: 0.5 + 0.5 * np.tanh(0.5 * x),
    join=np.concatenate,
    running_max=lambda x: np.maximum.accumulate(x, axis=1),
)


class Network(NamedTuple):
    """Actions are scaled so that their range is -1 to 1."""

    design: Design
    weights: Mapping[str, Array]
    maths: Maths = NUMPY

    def encode(
        self,
        frames: np.ndarray,
        past: np.ndarray,
        odometry: np.ndarray | None = None,
        goals: np.ndarray | None = None,
    ) -> Array:
        """The cell's first state, from bytes [batch, frame, row, column] and actions [batch, step, 2].

        If its design has them, it also takes odometry [batch, frame, 2] and goals [batch, goal], unscaled.
        """
        maths, batch = self.maths, len(frames)
        x = maths.array(
            frames.transpose(0, 2, 3, 1).reshape(batch, -1, frames.shape[1]).astype("f4") / 64 - 2
        )
        for number, patches in enumerate(_patches() if self.design.convolutional else ()):
            x = maths.relu(self._layer(f"encoder.{number}", x[:, patches].reshape(batch, len(patches), -1)))
        x = maths.relu(self._layer("encoder.image", x.reshape(batch, -1)))
        parts = [x, maths.array(past.reshape(batch, -1).astype(np.float32))]
        if self.design.goal_inputs:
            assert goals is not None
            parts.append(maths.array(_GOAL_GAIN * self.design.scaled_goals(goals)))
        if self.design.readings:  # last, where `whiten` looks for them
            assert odometry is not None
            readings = maths.array(self.design.scaled_readings(odometry))
            parts.append(self._layer(WHITENING, readings).reshape(batch, -1))
        x = maths.join(parts, 1)
        return maths.tanh(self._layer("encoder.state", maths.relu(self._layer("encoder.joined", x))))

    def outputs(self, state: Array, actions: np.ndarray) -> dict[str, Array]:
        """Each cue's [batch, step] after actions [batch, step, 2], before its transform and scale."""
        design, maths, batch = self.design, self.maths, len(actions)
        x = maths.array(actions.reshape(batch, -1, 2 * design.stride).swapaxes(0, 1).astype(np.float32))
        states = []
        for given in self._layer("cell.input", maths.relu(self._layer("action", x))):
            state = self._turn(state, given)
            states.append(state[:, None, : design.width])
        x = maths.join(states, 1)
        return {name: self._head(name, cue, x) for name, cue in design.cues.items()}

    def predict(self, state: Array, actions: np.ndarray) -> dict[str, Array]:
        outputs = self.outputs(state, actions)
        return {name: self.transformed(cue, outputs[name]) for name, cue in self.design.cues.items()}

    def transformed(self, cue: Cue, output: Array) -> Array:
        squash = {"sigmoid": self.maths.sigmoid, "tanh": self.maths.tanh}.get(cue.transform)
        return cue.scale * (squash(output) if squash else output)

    def _turn(self, state: Array, given: Array) -> Array:
        cell, n, maths = self.design.cell, self.design.width, self.maths
        kept = self._layer("cell.state", state[:, :n])
        if cell == "rnn":
            return maths.tanh(given + kept)
        if cell == "gru":
            gates = maths.sigmoid(given[:, n:] + kept[:, n:])
            return state + gates[:, n:] * (maths.tanh(given[:, :n] + gates[:, :n] * kept[:, :n]) - state)
        x = given + kept
        if cell == "multiplicative-lstm":  # the layers' own weights serve as the gains of the two sums
            x = x + self.weights["cell.product.weight"] * given * kept + self.weights["cell.product.bias"]
        gates = maths.sigmoid(x[:, n:])
        memory = gates[:, :n] * state[:, n:] + gates[:, n : 2 * n] * maths.tanh(x[:, :n])
        return maths.join([gates[:, 2 * n :] * maths.tanh(memory), memory], 1)

    def _head(self, name: str, cue: Cue, states: Array) -> Array:
        x = self._layer(f"head.{name}.1", self.maths.relu(self._layer(f"head.{name}.0", states)))
        if cue.transform == "value":  # the rewards before a step, and the value from that step on
            discounts = self.maths.array(self.design.discount ** np.arange(x.shape[1], dtype=np.float32))
            rewards = discounts * x[..., 0]
            return rewards.cumsum(1) - rewards + discounts * x[..., 1]
        x = x.reshape(len(x), -1)
        return self.maths.running_max(x) if cue.never_falls else x

    def _layer(self, name: str, x: Array) -> Array:
        flat = x.reshape(-1, x.shape[-1]) @ self.weights[f"{name}.weight"] + self.weights[f"{name}.bias"]
        return flat.reshape(*x.shape[:-1], -1)


def weight_shapes(design: Design) -> dict[str, tuple[int, ...]]:
    layers, places, channels = {}, FRAME[0] * FRAME[1], design.frames
    for number, patches in enumerate(_patches() if design.convolutional else ()):
        layers[f"encoder.{number}"] = (patches.shape[1] * channels, _CONVOLUTIONS[number][0])
        places, channels = len(patches), _CONVOLUTIONS[number][0]
    gates = _GATES[design.cell] * design.width
    vectors = 2 * design.past_actions + len(design.goal_inputs) + design.frames * len(design.readings)
    if design.readings:
        layers[WHITENING] = (len(design.readings), len(design.readings))
    layers |= {
        "encoder.image": (places * channels, _IMAGE),
        "encoder.joined": (_IMAGE + vectors, _JOINED),
        "encoder.state": (_JOINED, design.width * (2 if "lstm" in design.cell else 1)),
        "action": (2 * design.stride, _SMALL),
        "cell.input": (_SMALL, gates),
        "cell.state": (design.width, gates),
    } | ({"cell.product": (1, gates)} if design.cell == "multiplicative-lstm" else {})
    for name, cue in design.cues.items():
        layers[f"head.{name}.0"] = (design.width, _SMALL)
        layers[f"head.{name}.1"] = (_SMALL, 2 if cue.transform == "value" else design.stride)
    return {f"{name}.weight": shape for name, shape in layers.items()} | {
        f"{name}.bias": shape[1:] for name, shape in layers.items()
    }


def one_thread() -> AbstractContextManager[object]:
    """For NumPy's products. They are too small to share, and idle threads spin for most of the time."""
    return _libraries().limit(limits=1)


@functools.cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def graph_of(weights: Mapping[str, np.ndarray]) -> bytes:
    """ONNX that holds the weights, and no operations."""
    graph = helper.make_graph(
        [], "racecar_rl", [], [], [numpy_helper.from_array(x, n) for n, x in weights.items()]
    )
    return serialised(graph)


@functools.cache
def _patches() -> list[np.ndarray]:
    """For each convolution, [place, pixel]: the places of the layer before that each of its own sees."""
    layers, shape = [], FRAME
    for _, size, stride in _CONVOLUTIONS:
        places = np.arange(shape[0] * shape[1]).reshape(shape)
        windows = np.lib.stride_tricks.sliding_window_view(places, (size, size))[::stride, ::stride]
        layers.append(windows.reshape(-1, size * size).copy())
        shape = windows.shape[:2]
    return layers
