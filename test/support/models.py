"""Models with random weights, which answer each observation differently."""

import math

import numpy as np

from racecar_rl.policy.architecture import architecture
from racecar_rl.policy.graph import build_graph
from racecar_rl.policy.model import Manifest, Model
from racecar_rl.policy.weights import weight_shapes
from racecar_rl.settings.metadata import DEFAULT_METADATA


def random_model(metadata=DEFAULT_METADATA, kind="compact", seed=0):
    random, layers = np.random.default_rng(seed), architecture(metadata, kind)
    weights = {
        name: (random.random(shape, np.float32) - 0.5)
        * (5 / math.sqrt(math.prod(shape[1:])) if shape[1:] else 0.2)
        for name, shape in weight_shapes(layers).items()
    }
    return Model(Manifest(metadata=metadata, network=kind), build_graph(layers, weights))
