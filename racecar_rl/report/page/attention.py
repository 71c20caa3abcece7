"""What a camera policy looks at: how far its answer moves when each part of a frame is blurred away."""

import io
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter

from racecar_rl.policy.runner import OnnxPolicy
from racecar_rl.report.page.circuit import Circuit
from racecar_rl.settings.actions import DiscreteActions
from racecar_rl.settings.sensors import CAMERAS, Observation
from racecar_rl.sim.builtin import BuiltinSimulator
from racecar_rl.sim.interface import COMMAND, POSE, CarSpec, Mode, Scene

PATCH, STRIDE = 16, 8
_BLUR = 12
_GLOW = np.array([255, 72, 0])
_BEFORE_APEX = 0.9
"""Metres."""


class Glance(NamedTuple):
    place: str
    controls: tuple[float, float]
    """What the policy does there: steering in degrees, and speed."""
    png: bytes


def glances(policy: OnnxPolicy, circuit: Circuit) -> list[Glance]:
    """From the middle of the road, at the start line and on the way into a left bend and a right one."""
    places = {"At the start line": 0.0}
    for turn in ("left", "right"):
        for sector in [sector for sector in circuit.sectors if sector.turn == turn][:1]:
            places[f"Into {sector.name} ({turn})"] = sector.apex - _BEFORE_APEX
    observation = _observe(policy, circuit, np.array([*places.values()]))
    controls, inputs = policy.act(observation).controls.tolist(), policy.prepare(observation)
    camera = next(name for name in inputs if name in CAMERAS)
    is_discrete = isinstance(policy.manifest.metadata.actions, DiscreteActions)
    found = []
    for world, place in enumerate(places):

        def answer(frames: np.ndarray, world: int = world) -> np.ndarray:
            others = {name: x[world : world + 1].repeat(len(frames), 0) for name, x in inputs.items()}
            outputs = policy.outputs(others | {camera: frames})
            if not is_discrete:
                return outputs
            logits = np.log(np.maximum(outputs, 1e-30))  # a sure policy's probabilities hardly move
            return logits - logits.mean(axis=1, keepdims=True)

        frame = inputs[camera][world]
        found.append(Glance(place, tuple(controls[world]), _picture(frame[..., 0], attention(answer, frame))))
    return found


def attention(answer: Callable[[np.ndarray], np.ndarray], frame: np.ndarray) -> np.ndarray:
    """[row, column], from 0 to 1. `answer` maps frames [batch, row, column, camera] to [batch, output]."""
    frame = frame.astype(np.float32)
    blurred, usual = gaussian_filter(frame, (_BLUR, _BLUR, 0)), answer(frame[None])
    total, covers = np.zeros((2, *frame.shape[:2]))
    for top in range(0, frame.shape[0] - PATCH + 1, STRIDE):
        lefts = range(0, frame.shape[1] - PATCH + 1, STRIDE)
        patches = [np.s_[top : top + PATCH, left : left + PATCH] for left in lefts]
        frames = frame[None].repeat(len(patches), 0)
        for spoiled, patch in zip(frames, patches, strict=True):
            spoiled[patch] = blurred[patch]
        for change, patch in zip(np.linalg.norm(answer(frames) - usual, axis=1), patches, strict=True):
            total[patch] += change
            covers[patch] += 1
    heat = total / covers
    return heat / max(heat.max(), 1e-4)  # rounding errors stay dark


def _observe(policy: OnnxPolicy, circuit: Circuit, arcs: np.ndarray) -> Observation:
    track, commands = circuit.track, np.zeros((len(arcs), 1), COMMAND)
    points = track.points_at(arcs % track.length if track.is_loop else arcs)[:, :2]
    for command, (x, y), yaw in zip(commands, points, circuit.locate(points)[2], strict=True):
        command["mode"], command["x"], command["y"], command["yaw"] = Mode.PLACE, x, y, yaw
    simulator, car = BuiltinSimulator(), CarSpec(policy.manifest.metadata.car, policy.sensors)
    simulator.load("report", Scene((track,), len(arcs), (car,)))
    with simulator.running():
        return simulator.step("report", commands, np.zeros((len(arcs), 0), POSE)).observations[0]


def _picture(grey: np.ndarray, heat: np.ndarray) -> bytes:
    share = 0.85 * gaussian_filter(heat, STRIDE / 3)[..., None] ** 1.5
    pixels = (1 - share) * grey[..., None] + share * _GLOW
    Image.fromarray(pixels.round().astype(np.uint8)).save(file := io.BytesIO(), "PNG")
    return file.getvalue()
