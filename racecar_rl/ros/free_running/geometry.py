"""Between steps and poses on the ground, and ROS's times and three dimensions."""

import math
from typing import Any

import geometry_msgs.msg as geometry
from builtin_interfaces.msg import Time
from std_msgs.msg import Header

from racecar_rl.race.bodies import Body
from racecar_rl.race.free_drive import Car, FreeDrive
from racecar_rl.race.pose import Pose
from racecar_rl.sim.interface import STEP_HZ, Shape

MAP = "map"


def now(drive: FreeDrive) -> Any:
    seconds, steps = divmod(drive.clock, STEP_HZ)
    return Time(sec=seconds, nanosec=steps * 10**9 // STEP_HZ)


def header(drive: FreeDrive, frame: str = MAP) -> Any:
    return Header(stamp=now(drive), frame_id=frame)


def frame_of(drive: FreeDrive, car: Car, link: str) -> str:
    return link if len(drive.cars) == 1 else f"{car.name}/{link}"


def origins(drive: FreeDrive) -> dict[str, Body]:
    """What an entity's pose can be relative to, by name."""
    return dict.fromkeys(("", "world", MAP), Body(MAP, Shape.BOX)) | {b.name: b for b in drive.bodies}


def quaternion(yaw: float, pitch: float = 0.0, roll: float = 0.0) -> Any:
    (cy, sy), (cp, sp), (cr, sr) = ((math.cos(a / 2), math.sin(a / 2)) for a in (yaw, pitch, roll))
    return geometry.Quaternion(
        x=cy * cp * sr - sy * sp * cr,
        y=cy * sp * cr + sy * cp * sr,
        z=sy * cp * cr - cy * sp * sr,
        w=cy * cp * cr + sy * sp * sr,
    )


def pose_message(pose: Pose, height: float = 0.0) -> Any:
    position = geometry.Point(x=pose.x, y=pose.y, z=height)
    return geometry.Pose(position=position, orientation=quaternion(pose.yaw))


def pose_of(message: Any) -> Pose | None:
    """Laid flat on the ground. None unless it is finite."""
    at, q = message.position, message.orientation
    yaw = math.atan2(2 * (q.w * q.z + q.x * q.y), q.w * q.w + q.x * q.x - q.y * q.y - q.z * q.z)
    finite = all(map(math.isfinite, (at.x, at.y, at.z, q.x, q.y, q.z, q.w, yaw)))
    return Pose(at.x, at.y, yaw) if finite else None


def twist(x: float, y: float, yaw_rate: float) -> Any:
    return geometry.Twist(linear=geometry.Vector3(x=x, y=y), angular=geometry.Vector3(z=yaw_rate))
