"""Pictures for `render`."""

from typing import Literal

import numpy as np

from racecar_rl.gym.batch import Moment, Worlds
from racecar_rl.settings.values import parse_value
from racecar_rl.sim.interface import POSE, STEP_HZ, CarSpec
from racecar_rl.video.frame import CAR_ON_FILM, Film, Frame
from racecar_rl.video.views import ChaseCamera

RENDERING = {"render_modes": ["rgb_array"], "render_fps": STEP_HZ}


def checked_render_mode(render_mode: str | None) -> str | None:
    return parse_value(render_mode, Literal["rgb_array"] | None, "render_mode")


class Viewer:
    """A chase camera for each world, and a new one for each episode."""

    def __init__(self, batch: Worlds) -> None:
        self._films = [
            Film(course, "", laps=1, names=("",), colours=(CarSpec().colour,), objects=batch.rules.shapes)
            for track in batch.tracks
            for course in (track, track.reversed())
        ]
        self._cameras: dict[int, tuple[int, ChaseCamera]] = {}

    def cut(self) -> None:
        """Forget where the cameras were, even if the same episodes are played again."""
        self._cameras.clear()

    def render(self, moment: Moment, world: int) -> np.ndarray:
        (row,), objects = moment.steps.rows[world], moment.steps.objects[world]
        if world not in self._cameras or self._cameras[world][0] != row["episode"]:
            self._cameras[world] = row["episode"], ChaseCamera(self._films[row["course"]], car=0)
        car, poses = np.zeros(1, CAR_ON_FILM), np.zeros(len(objects), POSE)
        for name in ("x", "y", "yaw"):
            car[name], poses[name] = row[name], objects[name]
        car["steering"] = row["measured_steering"]
        return self._cameras[world][1].render(Frame(car, poses, driver_views=(b"",)))
