"""Drives with a model's ONNX graph, in onnxruntime."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np
import onnxruntime

from racecar_rl.errors import InputError
from racecar_rl.policy.graph import body_of
from racecar_rl.policy.model import Model
from racecar_rl.race.driving import Decision, Policy
from racecar_rl.settings.actions import DiscreteActions
from racecar_rl.settings.sensors import Inputs, Observation, input_shape, prepare, sensor_of

onnxruntime.disable_telemetry_events()  # for a program that imported onnxruntime before racecar_rl


class Sample(NamedTuple):
    """An exploring decision, and what a learner needs to know of it."""

    decision: Decision
    inputs: Inputs
    actions: np.ndarray
    """Numbers, or continuous values before they are bounded."""
    log_probabilities: np.ndarray


class OnnxPolicy(Policy):
    """With `shortcut`, a network that pools takes pooled images from the simulator, and runs its body."""

    def __init__(self, model: Model, shortcut: bool = False) -> None:
        self.manifest, self._metadata = model.manifest, model.manifest.metadata
        self._arguments = model, shortcut
        self._discrete = isinstance(self._metadata.actions, DiscreteActions)
        self._pooled = shortcut and model.manifest.pooled
        self.sensors = tuple(sensor_of(name, self._pooled) for name in self._metadata.sensors)
        self._graph = model.graph

    @cached_property
    def _session(self) -> onnxruntime.InferenceSession:
        graph = body_of(self._graph) if self._pooled else self._graph
        return open_session(graph, threads=1 if self.manifest.pooled else 0)

    def __reduce__(self) -> tuple:
        """A session cannot be sent to another process, but can be made again there."""
        return type(self), self._arguments

    def prepare(self, observation: Observation) -> Inputs:
        return prepare(observation, self._metadata, self._pooled)

    def outputs(self, inputs: Inputs) -> np.ndarray:
        """The probability of each action, or the mean of a continuous one."""
        return self._session.run(None, {name: np.asarray(x, np.float32) for name, x in inputs.items()})[0]

    def act(self, observation: Observation) -> Decision:
        outputs = self.outputs(self.prepare(observation))
        return self._decide(outputs.argmax(axis=1) if self._discrete else outputs)

    def explore(self, observation: Observation, random: np.random.Generator) -> Sample:
        inputs = self.prepare(observation)
        outputs = self.outputs(inputs)
        if self._discrete:
            actions = self._choose(outputs, random)
            log_probabilities = np.log(np.maximum(outputs[np.arange(len(outputs)), actions], 1e-30))
        else:
            noise = random.standard_normal(outputs.shape, np.float32)
            deviation = np.array(self.manifest.deviation, np.float32)
            actions = outputs + deviation * noise
            log_probabilities = -(noise**2 / 2 + np.log(deviation * math.sqrt(2 * math.pi))).sum(axis=1)
        return Sample(self._decide(actions), inputs, actions, log_probabilities)

    def _choose(self, probabilities: np.ndarray, random: np.random.Generator) -> np.ndarray:
        (cars, choices), epsilon = probabilities.shape, self.manifest.epsilon
        if epsilon is None:
            return (probabilities[:, :-1].cumsum(axis=1) < random.random((cars, 1))).sum(axis=1)
        at_random = random.integers(choices, size=cars)
        return np.where(random.random(cars) < epsilon, at_random, probabilities.argmax(axis=1))

    def _decide(self, actions: np.ndarray) -> Decision:
        bounded = np.tanh(actions) if self._metadata.squashed else actions
        return Decision(self._metadata.actions.controls(bounded), actions if self._discrete else -1)


def open_session(graph: bytes, threads: int) -> onnxruntime.InferenceSession:
    """0 threads is one for every core."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, threads
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])


def checked_network(model: Model, source: str, shapes: Mapping[str, tuple] | None = None) -> OnnxPolicy:
    """The policy of a model from a file, once it has answered a blank observation as its manifest says."""
    metadata = model.manifest.metadata
    shapes = shapes or {name: input_shape(name, metadata) for name in metadata.sensors}
    try:
        policy = OnnxPolicy(model)
        outputs = policy.outputs({name: np.zeros((2, *shape)) for name, shape in shapes.items()})
    except Exception as error:  # onnxruntime's errors share no narrower class
        raise InputError(f"{source}: its ONNX graph does not run: {error}") from error
    if outputs.shape != (2, metadata.actions.size) or not np.isfinite(outputs).all():
        raise InputError(f"{source}: its ONNX graph does not give {metadata.actions.size} finite values.")
    return policy
