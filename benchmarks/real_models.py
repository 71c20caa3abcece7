"""Measures DeepRacer's own models here: the figures of benchmarks/fidelity.md, which says where to get them.

    ./run shell python benchmarks/real_models.py MODELS FRAMES [--track reinvent_base]

MODELS is a folder of model_<k>.pb files and their model_metadata.json, and FRAMES is one of camera frames.
"""

import argparse
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

from racecar_rl.evaluation.race import plan_event
from racecar_rl.evaluation.results import LapSummary
from racecar_rl.policy.runner import OnnxPolicy
from racecar_rl.sim.builtin import BuiltinSimulator
from racecar_rl.store.lookup import find_model
from racecar_rl.video.recorder import Recorder


def difference_from_openvino(graph: Path, frames: np.ndarray) -> float:
    sys.modules["openvino.tools.ovc"] = None  # importing this converter is what sends telemetry
    import openvino

    theirs = openvino.Core().compile_model(graph, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})(frames)[0]
    model = find_model(str(graph), "best").checkpoint.model
    (camera,) = model.manifest.metadata.sensors
    return float(np.abs(OnnxPolicy(model).outputs({camera: frames}) - theirs).max())


def race(graph: Path, track: str, trials: int) -> LapSummary:
    flags = {"models": [str(graph)], "track": track, "trials": trials, "spread_starts": True, "resets": 0}
    with TemporaryDirectory() as out, Recorder() as recorder:
        return plan_event(flags | {"out": out}).run(BuiltinSimulator(), recorder).cars[0].summary


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", type=Path)
    parser.add_argument("frames", type=Path)
    parser.add_argument("--track", default="reinvent_base")
    parser.add_argument("--trials", type=int, default=20)
    given = parser.parse_args()
    pictures = (Image.open(path) for path in sorted(given.frames.glob("*.png")))
    grey = [picture.resize((160, 120), Image.Resampling.BILINEAR).convert("L") for picture in pictures]
    graphs = sorted(given.models.rglob("*.pb"))
    if not graphs or not grey:
        parser.error("MODELS must hold .pb files, and FRAMES .png files")
    for graph in graphs:
        difference = difference_from_openvino(graph, np.array(grey, np.float32)[..., None])
        laps = race(graph, given.track, given.trials)
        print(
            f"{graph.name}: within {difference:.1e} of OpenVINO on {len(grey)} frames; "
            f"{laps.mean_progress:.1f} % mean progress, {laps.completed} of {laps.trials} laps"
        )


if __name__ == "__main__":
    main()
