"""A car's motor and steering servo. Where the car then goes is up to its tyres and Gazebo's physics."""

import math
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple

from gz.math import Pose3d, Vector3d
from gz.sim import Joint, Link, Model

MASS = 1.465
"""What a stand-in's motor accelerates: its links, and the equivalent of its wheels' inertia."""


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
    top_speed: float


class Car(ABC):
    """`ecm` is Gazebo's entity-component manager, which exists only during a callback."""

    height = pitch = 0.0
    """Of its origin, when it stands on its wheels."""

    def __init__(self, ecm: Any, entity: int, axles: Sequence[str], hinges: Sequence[str]) -> None:
        self._model = Model(entity)
        self._chassis = Link(self._model.canonical_link(ecm))
        self._chassis.enable_velocity_checks(ecm, True)
        self._axles = [Joint(self._model.joint_by_name(ecm, name)) for name in axles]
        self._hinges = [Joint(self._model.joint_by_name(ecm, name)) for name in hinges]
        for hinge in self._hinges:
            hinge.enable_position_check(ecm, True)

    def put(self, ecm: Any, x: float, y: float, yaw: float) -> None:
        """At rest. A new pose alone would keep the velocities."""
        self._model.set_world_pose_cmd(ecm, Pose3d(x, y, self.height, 0, self.pitch, yaw))
        self._chassis.set_linear_velocity(ecm, Vector3d.ZERO)
        self._chassis.set_angular_velocity(ecm, Vector3d.ZERO)
        for joint in (*self._axles, *self._hinges):
            joint.reset_position(ecm, [0.0])
            joint.reset_velocity(ecm, [0.0])
        self._forget()

    @abstractmethod
    def drive(self, ecm: Any, tick: int, seconds: float, steering: float, speed: float) -> None:
        """For one tick of the physics, numbered from the start of the step."""

    def state(self, ecm: Any) -> tuple[float, ...]:
        """A CAR_STATE."""
        pose, velocity = self._chassis.world_pose(ecm), self._chassis.world_linear_velocity(ecm)
        yaw, yaw_rate = pose.rot().yaw(), self._chassis.world_angular_velocity(ecm).z()
        speed = velocity.x() * math.cos(yaw) + velocity.y() * math.sin(yaw)
        slide = velocity.y() * math.cos(yaw) - velocity.x() * math.sin(yaw)
        return pose.x(), pose.y(), yaw, speed, self._steering_angle(ecm), yaw_rate, slide

    @abstractmethod
    def _steering_angle(self, ecm: Any) -> float: ...

    @abstractmethod
    def _forget(self) -> None:
        """Start the controllers afresh."""


class DeepRacer(Car):
    """The URDF under DeepRacer's controllers: one speed for all wheels, one angle for both hinges."""

    height, pitch = -0.002, -0.0243  # the front axle is mounted 4 mm below the rear one

    def __init__(self, ecm: Any, entity: int, radius: float, gain: float, period: int, delay: int) -> None:
        """The controllers run once in `period` ticks, and get each command `delay` periods late.

        In a period, a hinge turns by the share `gain` of its error.
        """
        sides = ("left", "right")
        axles = [f"{side}_{end}_wheel_joint" for end in ("rear", "front") for side in sides]
        super().__init__(ecm, entity, axles, [f"{side}_steering_hinge_joint" for side in sides])
        self._radius = radius
        self._gain = gain
        self._period = period
        self._delay = delay
        self._forget()

    def drive(self, ecm: Any, tick: int, seconds: float, steering: float, speed: float) -> None:
        if tick % self._period == 0:
            self._on_their_way.append((steering, speed))
            steering, speed = self._on_their_way.popleft()
            rate = self._gain / (self._period * seconds)
            self._velocities = [(axle, [speed / self._radius]) for axle in self._axles]
            self._velocities += [(x, [rate * (steering - _first(x.position(ecm)))]) for x in self._hinges]
        for joint, velocity in self._velocities:  # Gazebo forgets a command after each tick
            joint.set_velocity(ecm, velocity)

    def _steering_angle(self, ecm: Any) -> float:
        return _first(self._hinges[0].position(ecm))

    def _forget(self) -> None:
        self._on_their_way = deque([(0.0, 0.0)] * self._delay)
        self._velocities = []


class StandIn(Car):
    """A car of ours, whose motor and servo respond as a fitted car does."""

    def __init__(self, ecm: Any, entity: int, **drivetrain: Any) -> None:
        self._drivetrain = Drivetrain(**drivetrain)
        wheels = self._drivetrain.wheels
        rear = min(x for x, _ in wheels.values())
        self._steered = {name: (x - rear, y) for name, (x, y) in wheels.items() if x > 0}
        super().__init__(ecm, entity, [f"{x}_axle" for x in wheels], [f"{x}_hinge" for x in self._steered])
        for axle in self._axles:
            axle.enable_velocity_check(ecm, True)
        self._forget()

    def drive(self, ecm: Any, tick: int, seconds: float, steering: float, speed: float) -> None:
        car = self._drivetrain
        rolling = car.radius * sum(_first(axle.velocity(ecm)) for axle in self._axles) / len(self._axles)
        speed = min(max(speed, -car.top_speed), car.top_speed)
        push = min(max((car.gain * speed - rolling) / car.speed_lag, -car.braking), car.acceleration)
        for axle in self._axles:  # equal torques, as through open differentials
            axle.set_force(ecm, [MASS * push * car.radius / len(self._axles)])

        # Gazebo's tyres are rigid, so the calibrated car's wider turns come from the steering's ratio.
        self._steering -= (steering - self._steering) * math.expm1(-seconds / car.steering_lag)
        curvature = math.tan(self._steering) / (car.wheelbase + car.understeer * rolling**2)
        self._curvature -= (curvature - self._curvature) * math.expm1(-seconds / car.yaw_lag)
        for hinge, (ahead, left) in zip(self._hinges, self._steered.values(), strict=True):
            angle = math.atan2(ahead * self._curvature, 1 - left * self._curvature)  # Ackermann's
            hinge.set_velocity(ecm, [(angle - _first(hinge.position(ecm))) / seconds])

    def _steering_angle(self, ecm: Any) -> float:
        return self._steering

    def _forget(self) -> None:
        self._steering = self._curvature = 0.0


KINDS = {"DeepRacer": DeepRacer, "StandIn": StandIn}


def _first(values: Sequence[float] | None) -> float:
    """A joint has no value before the first tick."""
    return values[0] if values else 0.0
