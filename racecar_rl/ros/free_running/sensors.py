"""A car's cameras and lidar."""

import array
import math
from collections.abc import Iterator
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
from sensor_msgs.msg import CameraInfo, Image, LaserScan

from racecar_rl.race.free_drive import Car, FreeDrive
from racecar_rl.ros import names
from racecar_rl.ros.free_running.geometry import frame_of, header
from racecar_rl.ros.free_running.outlet import Outlet
from racecar_rl.ros.node import RacecarNode
from racecar_rl.settings.sensors import SENSOR_SHAPES, Sensor
from racecar_rl.sim import lidar
from racecar_rl.sim.interface import STEP_HZ
from racecar_rl.sim.lens import FIELD_OF_VIEW, STEREO_BASELINE

LASER, LASER_YAW = "laser", math.pi
"""The lidar is mounted facing backwards."""


class Eye(NamedTuple):
    topic: str
    link: str
    optical_frame: str
    left: float
    """Of the car's centre line."""


ONE_EYE = (Eye(names.CAMERA, "camera_link", "camera_optical_frame", 0.0),)
TWO_EYES = (
    ONE_EYE[0]._replace(left=STEREO_BASELINE / 2),
    Eye(names.RIGHT_CAMERA, "right_camera_link", "right_camera_optical_frame", -STEREO_BASELINE / 2),
)


def camera_outlets(node: RacecarNode, drive: FreeDrive, car: Car, eyes: tuple[Eye, ...]) -> Iterator[Outlet]:
    @lru_cache(maxsize=1)  # a pair is rendered together
    def pictures(step: int) -> list[np.ndarray]:
        sensor = Sensor.COLOUR if len(eyes) == 1 else Sensor.COLOUR_STEREO
        return np.split(drive.sense(car, sensor), len(eyes), axis=2)

    def image(side: int, frame: str) -> Any:
        return image_message(header(drive, frame), pictures(drive.steps)[side])

    for side, eye in enumerate(eyes):
        topic, frame = eye.topic.format(car=car.name), frame_of(drive, car, eye.optical_frame)
        info = partial(_camera_info, drive, frame, baseline=eyes[0].left - eye.left)
        yield Outlet(node, CameraInfo, f"{topic.rpartition('/')[0]}/camera_info", info)
        yield Outlet(node, Image, topic, partial(image, side, frame))


def image_message(stamped: Any, rgb: np.ndarray) -> Any:
    height, width, _ = rgb.shape
    image = Image(header=stamped, height=height, width=width, encoding="rgb8", step=3 * width)
    image.data = array.array("B", rgb.view("V3").tobytes())  # whole pixels copy faster out of a pair
    return image


def _camera_info(drive: FreeDrive, frame: str, baseline: float) -> Any:
    height, width, _ = SENSOR_SHAPES[Sensor.COLOUR]
    focal = width / 2 / math.tan(FIELD_OF_VIEW / 2)
    projection = np.array(
        [[focal, 0, (width - 1) / 2, -focal * baseline], [0, focal, (height - 1) / 2, 0], [0, 0, 1, 0]]
    )
    return CameraInfo(
        header=header(drive, frame),
        height=height,
        width=width,
        distortion_model="plumb_bob",
        d=[0.0] * 5,
        k=projection[:, :3].ravel(),
        r=np.eye(3).ravel(),
        p=projection.ravel(),
    )


class ScanOutlet(Outlet):
    """Leaves out one step in three, since the lidar turns more slowly than the world steps."""

    def __init__(self, node: RacecarNode, drive: FreeDrive, car: Car) -> None:
        super().__init__(node, LaserScan, names.SCAN.format(car=car.name), self._scan)
        self._drive, self._car = drive, car

    def publish(self) -> None:
        if self._drive.clock * lidar.SCAN_HZ % STEP_HZ < lidar.SCAN_HZ:
            super().publish()

    def _scan(self) -> Any:
        ranges, first = self._drive.sense(self._car, Sensor.LIDAR), lidar.FIRST_ANGLE - LASER_YAW
        ranges[ranges <= np.float32(lidar.MIN_RANGE)] = -np.inf  # REP-117's "too close"
        return LaserScan(
            header=header(self._drive, frame_of(self._drive, self._car, LASER)),
            angle_min=first,
            angle_max=first + (lidar.RAYS - 1) * lidar.ANGLE_STEP,
            angle_increment=lidar.ANGLE_STEP,
            scan_time=1 / lidar.SCAN_HZ,
            range_min=lidar.MIN_RANGE,
            range_max=lidar.MAX_RANGE,
            ranges=array.array("f", ranges.tobytes()),
        )
