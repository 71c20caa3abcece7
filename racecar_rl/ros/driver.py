"""A pilot on a car's topics: DeepRacer's sensors in, and its wheel and steering commands out."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from nav_msgs.msg import Odometry
from rclpy.duration import Duration
from rclpy.qos import QoSProfile, ReliabilityPolicy, qos_profile_sensor_data
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import Image, LaserScan
from std_msgs.msg import Float64

from racecar_rl.console import log
from racecar_rl.errors import InputError
from racecar_rl.policy.pilot import Pilot
from racecar_rl.race.joints import HINGES, WHEELS, joint_targets
from racecar_rl.ros import names
from racecar_rl.ros.node import RacecarNode
from racecar_rl.sim.interface import STEP_HZ
from racecar_rl.sim.lidar import MIN_RANGE, RAYS


class Actuators:
    def __init__(self, node: RacecarNode, car: str) -> None:
        self._joints = {
            joint: node.create_publisher(Float64, names.JOINT_COMMAND.format(car=car, joint=joint), 1)
            for joint in HINGES + WHEELS
        }

    def command(self, steering: float, speed: float) -> None:
        for joint, target in joint_targets(steering, speed).items():
            self._joints[joint].publish(Float64(data=target))

    def park(self) -> None:
        """Stop the car, and wait for that to be heard."""
        self.command(0.0, 0.0)
        for publisher in self._joints.values():
            publisher.wait_for_all_acked(Duration(seconds=0.1))


class TopicDriver:
    """Keeps the simulator's time once it has heard any, and the wall clock's until then."""

    def __init__(self, node: RacecarNode, car: str, pilot: Pilot) -> None:
        self._car, self._pilot, self._driving = car, pilot, False
        self._simulated: float | None = None
        self.actuators = Actuators(node, car)
        node.create_subscription(Clock, names.CLOCK, self._keep_time, qos_profile_sensor_data)
        self._topics = {feed: _FEEDS[feed][0].format(car=car) for feed in pilot.feeds}
        for feed, topic in self._topics.items():
            subscribe(node, _FEEDS[feed][1], topic, partial(self._sense, feed))
        node.create_timer(1 / STEP_HZ, self._drive)

    def _keep_time(self, message: Any) -> None:
        self._simulated = seconds_of(message.clock)
        self._drive()

    def _sense(self, feed: str, message: Any) -> None:
        try:
            reading = _FEEDS[feed][2](message)
        except ValueError as error:
            raise InputError(f"Cannot drive from /{self._topics[feed]}: {error}.") from error
        self._pilot.sense(feed, seconds_of(message.header.stamp), reading)
        self._drive()

    def _drive(self) -> None:
        stale = self._pilot.stale_feeds(time.time() if self._simulated is None else self._simulated)
        if stale and self._driving:
            log.warning("Stopping %s: nothing new on /%s.", self._car, self._topics[stale[0]])
            self.actuators.command(0.0, 0.0)
            self._pilot.reset()
        elif not stale and (controls := self._pilot.decide()):
            self.actuators.command(*controls)
        self._driving = not stale


def subscribe(node: RacecarNode, kind: Any, topic: str, callback: Callable[[Any], None]) -> None:
    """To the newest reading, once there is a publisher, and reliably if that one can.

    With best effort, a busy machine loses some piece of up to half of all frames.
    """

    def attempt() -> None:
        if publishers := node.get_publishers_info_by_topic(node.resolve_topic_name(topic)):
            offered = {publisher.qos_profile.reliability for publisher in publishers}
            reliability = offered.pop() if len(offered) == 1 else ReliabilityPolicy.BEST_EFFORT
            node.create_subscription(kind, topic, callback, QoSProfile(depth=1, reliability=reliability))
            timer.cancel()

    timer = node.create_timer(0.1, attempt)


def seconds_of(stamp: Any) -> float:
    return stamp.sec + stamp.nanosec / 1e9


def rgb_of(image: Any) -> np.ndarray:
    if image.encoding not in ("rgb8", "bgr8"):
        raise ValueError(f"its encoding is {image.encoding!r}, not rgb8 or bgr8")
    if not 0 < 3 * image.width * image.height <= image.step * image.height == len(image.data):
        raise ValueError(f"{len(image.data)} bytes do not make an image of {image.width}x{image.height}")
    rows = np.frombuffer(image.data, np.uint8).reshape(image.height, image.step)
    pixels = rows[:, : 3 * image.width].reshape(image.height, image.width, 3)
    return pixels if image.encoding == "rgb8" else pixels[..., ::-1]


def _ranges(scan: Any) -> np.ndarray:
    if len(scan.ranges) != RAYS:
        raise ValueError(f"it has {len(scan.ranges)} rays, not {RAYS}")
    return np.nan_to_num(np.array(scan.ranges, np.float32), nan=np.inf, posinf=np.inf, neginf=MIN_RANGE)


def _motion(odometry: Any) -> np.ndarray:
    twist = odometry.twist.twist
    if not np.isfinite(motion := np.array([twist.linear.x, twist.angular.z], np.float32)).all():
        raise ValueError("its speed or yaw rate is not finite")
    return motion


_FEEDS: dict[str, tuple[str, Any, Callable[[Any], np.ndarray]]] = {
    "left": (names.CAMERA, Image, rgb_of),
    "right": (names.RIGHT_CAMERA, Image, rgb_of),
    "scan": (names.SCAN, LaserScan, _ranges),
    "odometry": (names.ODOMETRY, Odometry, _motion),
}
