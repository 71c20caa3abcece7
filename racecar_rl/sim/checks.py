"""Refuses the scenes and steps that no simulator could carry out."""

import math

import numpy as np

from racecar_rl.errors import RacecarError
from racecar_rl.kernels import kernel
from racecar_rl.sim.interface import COMMAND, POSE, Mode, Scene


def check_scene(scene: Scene, max_worlds: int) -> None:
    if not 1 <= scene.worlds <= max_worlds:
        raise RacecarError(f"A scene has 1 to {max_worlds} worlds, not {scene.worlds}.")
    if not scene.tracks or not scene.cars:
        raise RacecarError("A scene needs a track and a car.")


def check_step(scene: Scene, commands: np.ndarray, objects: np.ndarray) -> None:
    for records, dtype, count in ((commands, COMMAND, len(scene.cars)), (objects, POSE, len(scene.objects))):
        if records.dtype != dtype or records.shape != (scene.worlds, count):
            raise RacecarError("A step needs one command for each car, and one pose for each object.")
    fault = _fault_in(np.ascontiguousarray(commands), np.ascontiguousarray(objects), len(scene.tracks))
    if fault >= 0:
        messages = (
            "A step's commands and poses must be finite.",
            f"A command's mode must be a whole number from 0 to {len(Mode) - 1}.",
            f"A command's track must be a whole number from 0 to {len(scene.tracks) - 1}.",
            "A command's episode must be a number from 0 to 2^53.",
        )
        raise RacecarError(messages[fault])


@kernel
def _fault_in(commands: np.ndarray, objects: np.ndarray, tracks: int) -> int:
    """The number of `check_step`'s message, or -1."""
    for pose in objects.flat:
        if not (math.isfinite(pose.x) and math.isfinite(pose.y) and math.isfinite(pose.yaw)):
            return 0
    for c in commands.flat:
        for value in (c.mode, c.steering, c.speed, c.track, c.x, c.y, c.yaw, c.episode):
            if not math.isfinite(value):
                return 0
        if not (0 <= c.mode <= Mode.OFF.value and c.mode == int(c.mode)):
            return 1
        if not (0 <= c.track < tracks and c.track == int(c.track)):
            return 2
        if not 0 <= c.episode < 2.0**53:
            return 3
    return -1
