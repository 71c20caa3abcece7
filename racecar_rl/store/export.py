"""Turns a model into a file for use elsewhere, then reads the file back and checks it."""

from typing import NamedTuple

import numpy as np

from racecar_rl.errors import InputError, RacecarError
from racecar_rl.policy.frozen.read import run_frozen
from racecar_rl.policy.frozen.write import freeze
from racecar_rl.policy.kinds import require_network
from racecar_rl.policy.model import Model
from racecar_rl.policy.probes import TOLERANCE, answers, probes
from racecar_rl.store.archive import GRAPH_FILE, pack, unpack
from racecar_rl.store.onnx_file import decode_onnx, encode_onnx


class Export(NamedTuple):
    data: bytes
    difference: float
    """The largest between its outputs and the trained policy's."""


def for_the_car(model: Model, source: str) -> Export:
    require_network(model, source, "exported")
    metadata = model.manifest.metadata
    if "DISCRETIZED_SECTOR_LIDAR" in metadata.sensors:
        raise InputError(f"{source} uses DISCRETIZED_SECTOR_LIDAR, which the car lacks. It can be an .onnx.")
    expected = answers(model, source, squashed=metadata.algorithm == "sac")
    data = pack(metadata, freeze(model, source))
    frozen = unpack(data, source).get(GRAPH_FILE) or b""
    return _checked(data, run_frozen(frozen, metadata, probes(metadata), source).output, expected, source)


def as_onnx(model: Model, source: str) -> Export:
    require_network(model, source, "exported")
    expected, data = answers(model, source), encode_onnx(model)
    return _checked(data, answers(decode_onnx(data, source), source), expected, source)


def _checked(data: bytes, outputs: np.ndarray, expected: np.ndarray, source: str) -> Export:
    difference = float(np.abs(outputs - expected).max())
    if not np.allclose(outputs, expected, TOLERANCE, TOLERANCE):
        raise RacecarError(f"The export differs from {source} by {difference:.2g}, so it was not written.")
    return Export(data, difference)
