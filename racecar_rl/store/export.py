"""Turns a model into files for use elsewhere, then reads them back and checks them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from racecar_rl.errors import InputError, RacecarError
from racecar_rl.policy.bundle import INDEX
from racecar_rl.policy.embedding import embed
from racecar_rl.policy.frozen.car import car_metadata
from racecar_rl.policy.frozen.write import freeze
from racecar_rl.policy.graph import build_graph
from racecar_rl.policy.model import Model
from racecar_rl.policy.probes import TOLERANCE, answers
from racecar_rl.policy.weights import checked_weights
from racecar_rl.store.archive import GRAPH_FILE, pack, unpack
from racecar_rl.store.deepracer import import_model
from racecar_rl.store.memory import MemoryStore
from racecar_rl.store.onnx_file import decode_onnx, encode_onnx
from racecar_rl.store.virtual_race import Training, folder_of


class Export(NamedTuple):
    files: dict[str, bytes]
    model: Model
    """As it was read back from them."""
    difference: float
    """The largest between its outputs and the trained policy's."""


def for_virtual_races(model: Model, training: Training, notes: list[str], source: str) -> Export:
    """`can_embed` must hold."""
    if "LEFT_CAMERA" in (metadata := model.manifest.metadata).sensors:  # DeepRacer's validator refuses it
        sensors = tuple("FRONT_FACING_CAMERA" if name == "LEFT_CAMERA" else name for name in metadata.sensors)
        manifest = model.manifest.model_copy(update={"metadata": replace(metadata, sensors=sensors)})
        model = Model(manifest, build_graph(manifest.architecture, checked_weights(model, source)))
    files = folder_of(embed(model, source), freeze(model, source), training, notes)
    (key,) = (key for key in files if key.endswith(INDEX))
    return _checked(files, import_model(MemoryStore(source, files), key, files[key], source), model, source)


def for_the_car(model: Model, name: str, source: str) -> Export:
    metadata = model.manifest.metadata
    if "DISCRETIZED_SECTOR_LIDAR" in metadata.sensors:
        raise InputError(f"{source} uses DISCRETIZED_SECTOR_LIDAR, which the car lacks. It can be an .onnx.")
    data = pack(car_metadata(metadata), freeze(model, source, for_the_car=True))
    archive = unpack(data, source)
    written = import_model(archive, GRAPH_FILE, archive.get(GRAPH_FILE) or b"", source)
    return _checked({name: data}, written, model, source)


def as_onnx(model: Model, name: str, source: str) -> Export:
    data = encode_onnx(model)
    return _checked({name: data}, decode_onnx(data, source), model, source)


def _checked(files: dict[str, bytes], written: Model, model: Model, source: str) -> Export:
    outputs, expected = answers(written, source), answers(model, source)
    difference = float(np.abs(outputs - expected).max())
    if not np.allclose(outputs, expected, TOLERANCE, TOLERANCE):
        raise RacecarError(f"The export differs from {source} by {difference:.2g}, so it was not written.")
    return Export(files, written, difference)
