"""Models to race that need no training, and what their races wrote."""

import json

import onnx
import pandas as pd

from racecar_rl.track.load import worlds_folder
from support.commands import in_process


def entrant(name, car="deepracer", reverse=False):
    """The bundled driver's weights in a file of this name, which claims a car and a direction."""
    model = onnx.load(worlds_folder() / "pretrained.onnx")
    (stored,) = (each for each in model.metadata_props if each.key == "racecar_rl.manifest")
    manifest = json.loads(stored.value)
    manifest["metadata"]["car"] = car
    stored.value = json.dumps(manifest | {"reverse": reverse})
    onnx.save(model, f"{name}.onnx")
    return f"{name}.onnx"


def race(*arguments):
    return in_process("evaluate", *arguments, "--track", "oval")


def traces(car):
    """One table for each trial, without the times of day."""
    return [trial for _, trial in pd.read_csv(car["trace"]).drop(columns="wall_clock").groupby("episode")]
