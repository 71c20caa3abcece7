"""The topics that drive a car."""

from functools import partial
from typing import Any

from geometry_msgs.msg import Twist
from std_msgs.msg import Float64, Float64MultiArray

from racecar_rl.race.free_drive import Car
from racecar_rl.race.joints import HINGES, WHEELS
from racecar_rl.ros import names
from racecar_rl.ros.free_running.packages import installed
from racecar_rl.ros.node import RacecarNode


def obey(node: RacecarNode, car: Car, alone: bool) -> None:
    def value(joint: str, message: Any) -> None:
        car.joints.command(joint, message.data)

    def values(joint: str, message: Any) -> None:
        if len(message.data) == 1:
            car.joints.command(joint, message.data[0])

    def velocity(message: Any) -> None:
        car.joints.command_velocity(message.linear.x, message.angular.z)

    def drive(message: Any) -> None:
        car.joints.command_steering(message.drive.steering_angle, message.drive.speed)

    for joint in WHEELS + HINGES:
        for kind, topic, callback in (
            (Float64, names.JOINT_COMMAND, value),
            (Float64MultiArray, names.JOINT_COMMANDS, values),
        ):
            node.create_subscription(
                kind, topic.format(car=car.name, joint=joint), partial(callback, joint), 1
            )
    node.create_subscription(Twist, names.CMD_VEL.format(car=car.name), velocity, 1)
    if alone:
        node.create_subscription(Twist, names.ONLY_CARS_CMD_VEL, velocity, 1)
    if installed("ackermann_msgs"):
        from ackermann_msgs.msg import AckermannDriveStamped

        node.create_subscription(AckermannDriveStamped, names.DRIVE.format(car=car.name), drive, 1)
        if alone:
            node.create_subscription(AckermannDriveStamped, names.ONLY_CARS_DRIVE, drive, 1)
