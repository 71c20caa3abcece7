"""Follows the track's centre line by pure pursuit, and slows for bends. It does not look out for other cars.

./run launch simulator.launch.py laps:=3 cars:=2 model:=pretrained model_cars:=racecar_1
./run shell python examples/ros/pure_pursuit.py --ros-args -p car:=racecar_0
"""

import contextlib
import math

import numpy as np
import rclpy
from ackermann_msgs.msg import AckermannDriveStamped
from nav_msgs.msg import Odometry, Path
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile

WHEELBASE = 0.285  # m. The car turns as a bicycle of this length does, since its tyres slip
SPACING = 0.05  # m between the points of the line
BRAKING_DISTANCE = 1.0  # m


class PurePursuit(Node):
    def __init__(self):
        super().__init__("pure_pursuit")
        car = self.declare_parameter("car", "racecar").value
        self.top_speed = self.declare_parameter("top_speed", 2.5).value  # m/s
        self.grip = self.declare_parameter("grip", 3.0).value  # m/s², sideways
        self.look_ahead = self.declare_parameter("look_ahead", 0.8).value  # m
        self.line = None
        self.commands = self.create_publisher(AckermannDriveStamped, f"{car}/drive", 1)
        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self.create_subscription(Path, "track/centre_line", self.plan, latched)
        self.create_subscription(Odometry, f"{car}/ground_truth", self.drive, 1)

    def plan(self, path):
        """Space the line's points evenly, and find the speed that the grip allows at each."""
        points = np.array([complex(p.pose.position.x, p.pose.position.y) for p in path.poses])
        arcs = np.concatenate([[0], np.abs(np.diff(points)).cumsum()])
        self.line = np.interp(np.arange(0, arcs[-1], SPACING), arcs, points)
        self.beyond_the_end = "wrap" if abs(points[0] - points[-1]) < SPACING else "clip"
        here, half = np.arange(len(self.line)), round(self.look_ahead / 2 / SPACING)
        before, after = (self.line.take(here + shift, mode=self.beyond_the_end) for shift in (-half, half))
        turn = np.angle((after - self.line) * np.conj(self.line - before))
        curvature = np.maximum(np.abs(turn) / (half * SPACING), 1e-6)
        self.speeds = np.minimum(np.sqrt(self.grip / curvature), self.top_speed)

    def drive(self, odometry):
        if self.line is None:
            return
        at, q = odometry.pose.pose.position, odometry.pose.pose.orientation
        place, yaw = complex(at.x, at.y), 2 * math.atan2(q.z, q.w)
        nearest = np.abs(self.line - place).argmin()
        target = self.line.take(nearest + round(self.look_ahead / SPACING), mode=self.beyond_the_end)
        seen = (target - place) * np.exp(-1j * yaw)  # ahead of the car, and to its left
        coming = nearest + np.arange(round(BRAKING_DISTANCE / SPACING))

        command = AckermannDriveStamped()
        command.header.stamp = odometry.header.stamp
        command.drive.steering_angle = math.atan2(2 * WHEELBASE * seen.imag, abs(seen) ** 2)
        command.drive.speed = float(self.speeds.take(coming, mode=self.beyond_the_end).min())
        self.commands.publish(command)


if __name__ == "__main__":
    rclpy.init()
    with contextlib.suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(PurePursuit())
