"""Made-up observations, on which two forms of one policy must agree."""

import numpy as np

from racecar_rl.policy.model import Model
from racecar_rl.policy.runner import checked_network
from racecar_rl.settings.metadata import ModelMetadata
from racecar_rl.settings.sensors import CAMERAS, Inputs, input_shape

TOLERANCE = 1e-3
"""Rounding gives about a thousandth of this, and a wrong layer far more."""
_CONTRASTS = (0.02, 0.1, 0.3, 1.0)
"""A trained policy is so sure of itself on harsh noise that a fault could hide there."""


def probes(metadata: ModelMetadata) -> Inputs:
    random, inputs = np.random.default_rng(0), {}
    for name in metadata.sensors:
        shape = input_shape(name, metadata)
        x = np.stack([0.25 + contrast * random.uniform(-0.25, 0.75, shape) for contrast in _CONTRASTS])
        inputs[name] = (255 * x if name in CAMERAS else x).astype(np.float32)
    return inputs


def answers(model: Model, source: str, squashed: bool = False) -> np.ndarray:
    """The model's outputs for the probes, after a tanh if `squashed`."""
    outputs = checked_network(model, source).outputs(probes(model.manifest.metadata))
    return np.tanh(outputs) if squashed else outputs
