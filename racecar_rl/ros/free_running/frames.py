"""TF and odometry. A car's odom frame is continuous, and its place on the map takes up any jump."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

from geometry_msgs.msg import Transform, TransformStamped, Vector3
from nav_msgs.msg import Odometry
from tf2_msgs.msg import TFMessage

from racecar_rl.race.free_drive import Car, FreeDrive
from racecar_rl.race.pose import Pose
from racecar_rl.ros import names
from racecar_rl.ros.free_running.geometry import MAP, frame_of, header, pose_message, quaternion, twist
from racecar_rl.ros.free_running.outlet import Outlet, latch
from racecar_rl.ros.free_running.sensors import LASER, LASER_YAW, Eye
from racecar_rl.ros.node import RacecarNode
from racecar_rl.sim import lidar
from racecar_rl.sim.car import car_model

ODOM, BASE = "odom", "base_link"


def frame_outlets(node: RacecarNode, drive: FreeDrive, eyes: tuple[Eye, ...]) -> Iterator[Outlet]:
    mounts = [link for car in drive.cars for link in _mounts(drive, car, eyes)]
    latch(node, names.TF_STATIC, TFMessage(transforms=mounts))
    yield Outlet(node, TFMessage, names.TF, lambda: TFMessage(transforms=list(_places(drive))))
    for car in drive.cars:
        yield Outlet(node, Odometry, names.ODOMETRY.format(car=car.name), partial(_odometry, drive, car))
        truth = partial(_odometry, drive, car, on_map=True)
        yield Outlet(node, Odometry, names.GROUND_TRUTH.format(car=car.name), truth)


def _mounts(drive: FreeDrive, car: Car, eyes: tuple[Eye, ...]) -> Iterator[Any]:
    model, link = car_model(car.spec.model), partial(_link, drive, car)
    yield link(BASE, LASER, Pose(lidar.MOUNT_X, 0.0, LASER_YAW), lidar.MOUNT_Z)
    for eye in eyes:
        mount = Pose(float(model["camera_x"]), eye.left)
        yield link(BASE, eye.link, mount, float(model["camera_z"]), pitch=float(model["camera_pitch"]))
        yield link(eye.link, eye.optical_frame, Pose(yaw=-math.pi / 2), roll=-math.pi / 2)


def _places(drive: FreeDrive) -> Iterator[Any]:
    for car in drive.cars:
        yield _link(drive, car, MAP, ODOM, car.pose.then(car.odometry.inverse()))
        yield _link(drive, car, ODOM, BASE, car.odometry)


def _link(
    drive: FreeDrive, car: Car, parent: str, child: str, pose: Pose, height: float = 0.0, **tilt: float
) -> Any:
    return TransformStamped(
        header=header(drive, MAP if parent == MAP else frame_of(drive, car, parent)),
        child_frame_id=frame_of(drive, car, child),
        transform=Transform(
            translation=Vector3(x=pose.x, y=pose.y, z=height), rotation=quaternion(pose.yaw, **tilt)
        ),
    )


def _odometry(drive: FreeDrive, car: Car, on_map: bool = False) -> Any:
    frame, pose = (MAP, car.pose) if on_map else (frame_of(drive, car, ODOM), car.odometry)
    message = Odometry(header=header(drive, frame), child_frame_id=frame_of(drive, car, BASE))
    message.pose.pose = pose_message(pose)
    message.twist.twist = twist(car.speed, car.slide, car.yaw_rate)
    return message
