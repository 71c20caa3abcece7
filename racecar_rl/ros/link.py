"""A car's frames and pose from its topics, one step at a time, and its commands under a watchdog."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from geometry_msgs.msg import Point
from geometry_msgs.msg import Pose as PoseMessage
from nav_msgs.msg import Odometry
from sensor_msgs.msg import Image
from tf2_msgs.msg import TFMessage

from racecar_rl.algorithms.gcg.cars import CarFault
from racecar_rl.algorithms.gcg.pose_labeller import Sensed
from racecar_rl.errors import InputError
from racecar_rl.policy.gcg.policy import frames_of
from racecar_rl.policy.pilot import grey_frames
from racecar_rl.race.pose import Pose
from racecar_rl.ros import names
from racecar_rl.ros.driver import Actuators, rgb_of, seconds_of, subscribe
from racecar_rl.ros.free_running.geometry import MAP, pose_of
from racecar_rl.ros.node import RacecarNode
from racecar_rl.settings.sensors import Sensor
from racecar_rl.sim.interface import STEP_HZ

SILENT_SECONDS = 0.5
"""By the wall clock, since a simulator's own stops with it."""


class Senses:
    """The pose is the car's odometry, placed on the map by /tf."""

    def __init__(self, node: RacecarNode, car: str) -> None:
        self._node = node
        self._topics = (names.CAMERA.format(car=car), names.ODOMETRY.format(car=car), names.TF)
        self._image: Any = None
        self._odometry: Any = None
        self._origins: dict[str, Pose | None] = {}
        self._answered = -math.inf
        subscribe(node, Image, self._topics[0], lambda image: setattr(self, "_image", image))
        subscribe(node, Odometry, self._topics[1], lambda odometry: setattr(self, "_odometry", odometry))
        node.create_subscription(TFMessage, names.TF, self._place, 20)

    def sense(self) -> Sensed:
        deadline = time.monotonic() + SILENT_SECONDS
        while topic := self._awaited():
            if time.monotonic() > deadline:
                self._image = self._odometry = None
                raise CarFault(f"nothing new on /{topic}")
            self._node.spin_once(0.02)
        odometry, self._answered = self._odometry, seconds_of(self._image.header.stamp)
        origin, pose = self._origin(), pose_of(odometry.pose.pose)
        if not (origin and pose and math.isfinite(speed := odometry.twist.twist.linear.x)):
            raise CarFault(f"/{self._topics[1]} is not finite")
        try:
            frame = frames_of({Sensor.CAMERA: grey_frames([rgb_of(self._image)])[None]})[0]
        except ValueError as error:
            raise InputError(f"Cannot drive from /{self._topics[0]}: {error}.") from error
        return Sensed(self._answered, frame, origin.then(pose), speed, odometry.twist.twist.angular.z)

    def _awaited(self) -> str:
        """The topic that the next step still lacks. A faster camera's frames are passed over."""
        camera, odometry, transforms = self._topics
        if (
            not self._image
            or abs((stamp := seconds_of(self._image.header.stamp)) - self._answered) < 0.75 / STEP_HZ
        ):
            return camera
        if not self._odometry or not -0.5 < (seconds_of(self._odometry.header.stamp) - stamp) * STEP_HZ < 1.5:
            return odometry
        return "" if self._origin() else transforms

    def _origin(self) -> Pose | None:
        frame = self._odometry.header.frame_id
        return Pose() if frame == MAP else self._origins.get(frame)

    def _place(self, message: Any) -> None:
        for link in message.transforms:
            if link.header.frame_id == MAP:
                at, turn = link.transform.translation, link.transform.rotation
                place = PoseMessage(position=Point(x=at.x, y=at.y), orientation=turn)
                self._origins[link.child_frame_id] = pose_of(place)


class TopicLink(Senses):
    def __init__(self, node: RacecarNode, car: str) -> None:
        super().__init__(node, car)
        self._actuators, self._lock = Actuators(node, car), threading.Lock()
        self._moving_since, self._tripped = math.inf, False

    def sense(self) -> Sensed:
        sensed = super().sense()
        if self._tripped:
            raise CarFault(f"it had no command for {SILENT_SECONDS} s")
        return sensed

    def command(self, steering: float, speed: float) -> None:
        """Once the watchdog has stopped the car, only a command to stop is passed on, and that clears it."""
        with self._lock:
            if not (speed and self._tripped):
                self._actuators.command(steering, speed)
                self._moving_since, self._tripped = time.monotonic() if speed else math.inf, False

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """A thread of its own stops the car whenever this one is held up."""
        over = threading.Event()

        def watch() -> None:
            while not over.wait(SILENT_SECONDS / 10):
                with self._lock:
                    if time.monotonic() - self._moving_since > SILENT_SECONDS:
                        self._actuators.command(0.0, 0.0)
                        self._moving_since, self._tripped = math.inf, True

        (watchdog := threading.Thread(target=watch, daemon=True)).start()
        try:
            yield
        finally:
            over.set()
            watchdog.join(1.0)
            self._actuators.park()
