"""The chase and top views of the videos, live."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from sensor_msgs.msg import Image

from racecar_rl.race.free_drive import FreeDrive
from racecar_rl.ros import names
from racecar_rl.ros.free_running.geometry import header
from racecar_rl.ros.free_running.outlet import Outlet
from racecar_rl.ros.free_running.sensors import image_message
from racecar_rl.ros.node import RacecarNode
from racecar_rl.video.frame import CAR_ON_FILM, Film, Frame
from racecar_rl.video.views import ChaseCamera, TopCamera


def view_outlets(node: RacecarNode, drive: FreeDrive, reverse: bool) -> Iterator[Outlet]:
    film = Film(
        drive.track.reversed() if reverse else drive.track,
        title="",
        laps=0,
        names=tuple(car.name for car in drive.cars),
        colours=tuple(car.spec.colour for car in drive.cars),
        objects=tuple(body.shape for body in drive.objects),
    )
    yield Outlet(node, Image, names.TOP_VIEW, _View(drive, partial(TopCamera, film)))
    for k, name in enumerate(film.names):
        chase = _View(drive, partial(ChaseCamera, film, k))
        yield Outlet(node, Image, names.CHASE_VIEW.format(car=name), chase)


class _View:
    """Its camera is set up when somebody first looks."""

    def __init__(self, drive: FreeDrive, set_up: Callable[[], ChaseCamera | TopCamera]) -> None:
        self._drive, self._set_up, self._last_step = drive, set_up, -1
        self._camera: ChaseCamera | TopCamera | None = None

    def __call__(self) -> Any:
        drive, cars = self._drive, np.zeros(len(self._drive.cars), CAR_ON_FILM)
        cars[["x", "y", "yaw", "steering"]] = [(*car.pose, car.steering) for car in drive.cars]
        frame = Frame(cars, drive.object_poses(), (), cut=drive.steps != self._last_step + 1)
        self._camera, self._last_step = self._camera or self._set_up(), drive.steps
        return image_message(header(drive), self._camera.render(frame))
