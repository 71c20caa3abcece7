"""A car's motor and steering servo. Where the car then goes is up to its tyres and Gazebo's physics."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from gz.math import Pose3d, Vector3d
from gz.sim import Joint, Link, Model

MASS = 1.465
"""What the motor accelerates: the links of worlds/gazebo, and the equivalent of the wheels' inertia."""


class Drivetrain(NamedTuple):
    """The wheels' places, and the calibrated car's response. Lags are in seconds."""

    wheels: dict[str, tuple[float, float]]
    radius: float
    steering_lag: float
    yaw_lag: float
    speed_lag: float
    gain: float
    acceleration: float
    braking: float
    wheelbase: float
    understeer: float


class Car:
    """`ecm` is Gazebo's entity-component manager, which exists only during a callback."""

    def __init__(self, ecm: Any, entity: int, drivetrain: Drivetrain) -> None:
        self._model, self._drivetrain = Model(entity), drivetrain
        self._chassis = Link(self._model.link_by_name(ecm, "chassis"))
        self._chassis.enable_velocity_checks(ecm, True)
        wheels, rear = drivetrain.wheels, min(x for x, _ in drivetrain.wheels.values())
        self._axles = [self._joint(ecm, f"{wheel}_axle") for wheel in wheels]
        self._hinges = [
            (self._joint(ecm, f"{name}_hinge"), x - rear, y) for name, (x, y) in wheels.items() if x > 0
        ]
        self._steering = self._curvature = 0.0

    def put(self, ecm: Any, x: float, y: float, yaw: float) -> None:
        """At rest. A new pose alone would keep the velocities."""
        self._model.set_world_pose_cmd(ecm, Pose3d(x, y, 0, 0, 0, yaw))
        self._chassis.set_linear_velocity(ecm, Vector3d.ZERO)
        self._chassis.set_angular_velocity(ecm, Vector3d.ZERO)
        for joint in (*self._axles, *(hinge for hinge, _, _ in self._hinges)):
            joint.reset_position(ecm, [0.0])
            joint.reset_velocity(ecm, [0.0])
        self._steering = self._curvature = 0.0

    def drive(self, ecm: Any, seconds: float, steering: float, speed: float) -> None:
        """For one tick of the physics."""
        car = self._drivetrain
        rolling = car.radius * sum(_first(axle.velocity(ecm)) for axle in self._axles) / len(self._axles)
        push = min(max((car.gain * speed - rolling) / car.speed_lag, -car.braking), car.acceleration)
        for axle in self._axles:  # equal torques, as through open differentials
            axle.set_force(ecm, [MASS * push * car.radius / len(self._axles)])

        # Gazebo's tyres are rigid, so the calibrated car's wider turns come from the steering's ratio.
        self._steering -= (steering - self._steering) * math.expm1(-seconds / car.steering_lag)
        curvature = math.tan(self._steering) / (car.wheelbase + car.understeer * rolling**2)
        self._curvature -= (curvature - self._curvature) * math.expm1(-seconds / car.yaw_lag)
        for hinge, ahead, left in self._hinges:
            angle = math.atan2(ahead * self._curvature, 1 - left * self._curvature)  # Ackermann's
            hinge.set_velocity(ecm, [(angle - _first(hinge.position(ecm))) / seconds])

    def state(self, ecm: Any) -> tuple[float, ...]:
        """A CAR_STATE."""
        pose, velocity = self._chassis.world_pose(ecm), self._chassis.world_linear_velocity(ecm)
        yaw, yaw_rate = pose.rot().yaw(), self._chassis.world_angular_velocity(ecm).z()
        speed = velocity.x() * math.cos(yaw) + velocity.y() * math.sin(yaw)
        return pose.x(), pose.y(), yaw, speed, self._steering, yaw_rate

    def _joint(self, ecm: Any, name: str) -> Any:
        joint = Joint(self._model.joint_by_name(ecm, name))
        joint.enable_position_check(ecm, True)
        joint.enable_velocity_check(ecm, True)
        return joint


def _first(values: Sequence[float] | None) -> float:
    """A joint has no value before the first tick."""
    return values[0] if values else 0.0
