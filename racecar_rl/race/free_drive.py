"""One world without laps or penalties, on top of any simulator. Cars go wherever they are driven."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from racecar_rl.kernels import kernel
from racecar_rl.race.bodies import Body
from racecar_rl.race.joints import Joints
from racecar_rl.race.objects import drive_bots
from racecar_rl.race.placement import begin_episode
from racecar_rl.race.pose import Pose
from racecar_rl.race.rules import Rules
from racecar_rl.race.state import RACER, WORLD, snapshot
from racecar_rl.settings.sensors import Sensor
from racecar_rl.sim.interface import COMMAND, POSE, CarSpec, Mode, Scene, Shape, Simulator
from racecar_rl.track.course import pack
from racecar_rl.track.track import Track

STANDSTILL = 0.01
"""Below this speed, a car that is told to stop is held. The motion model alone would creep for ever."""


class Car(Body):
    def __init__(self, name: str, spec: CarSpec, command_timeout: float) -> None:
        super().__init__(name, Shape.CAR)
        self.spec, self.joints = spec, Joints(spec.model, command_timeout)
        self.odometry = Pose()
        """The sum of its driving, which being put somewhere does not change."""

    def put(self, pose: Pose) -> None:
        self.stand(pose)
        self.was_put = True
        """The simulator is yet to hear of it."""

    def stand(self, pose: Pose) -> None:
        """As `put`, where the simulator has the car already."""
        super().put(pose)
        self.speed = self.slide = self.steering = self.yaw_rate = 0.0

    def next_command(self) -> tuple[float, ...]:
        steering, speed = self.joints.step()
        moving = speed or abs(self.speed) > STANDSTILL
        mode = Mode.PLACE if self.was_put else Mode.DRIVE if moving else Mode.HOLD
        self.was_put = False
        return mode, steering, speed, 0, *self.pose, 0


class FreeDrive:
    """Cars move in a scene without sensors, and each sensor has a scene that is posed when it is read.

    So a sensor costs nothing until somebody looks, and starting to look does not disturb a car.
    """

    def __init__(
        self,
        simulator: Simulator,
        track: Track,
        rules: Rules,
        cars: Mapping[str, CarSpec],
        command_timeout: float,
    ) -> None:
        self.track, self.steps, self._simulator = track, 0, simulator
        self._clock_started = 0
        self._rule_book, self._courses = rules.pack(tracks=1), pack([track])
        self._rule_book["episode_limit"] = 1
        self._worlds, self._objects = np.zeros(1, WORLD), rules.pack_objects()
        shapes, count = rules.shapes, len(rules.shapes) - rules.objects.bots
        self.cars = [Car(name, spec, command_timeout) for name, spec in cars.items()]
        self.obstacles = [Body(f"obstacle_{i}", shape) for i, shape in enumerate(shapes[:count])]
        self.bots = [Body(f"bot_car_{i}", shape) for i, shape in enumerate(shapes[count:])]
        self.objects = [*self.obstacles, *self.bots]
        self.bodies = [*self.cars, *self.objects]
        self._scene = Scene((track,), 1, tuple(cars.values()), shapes, rules.seed, rules.randomise)
        self._sensor_scenes: set[str] = set()
        simulator.load("motion", self._scene)
        self.reset()

    @property
    def clock(self) -> int:
        """Simulated time, in steps. Unlike `steps`, it can be set back."""
        return self.steps - self._clock_started

    def reset_clock(self) -> None:
        self._clock_started = self.steps

    def restart(self) -> None:
        """Reset the clock, the odometry and the commands too."""
        self.reset()
        self.reset_clock()
        for car in self.cars:
            car.odometry = Pose()
            car.joints.forget()

    def reset(self) -> None:
        """Put everything where it started. Time goes on."""
        racers, grid = np.zeros(len(self.cars), RACER), np.zeros(len(self.cars), COMMAND)
        _line_up(self._rule_book, *self._courses, self._worlds, racers, self._objects, grid)
        for body, pose in zip(self.bodies, poses_of(grid) + poses_of(self._objects), strict=True):
            body.put(pose)

    def why_fixed(self, body: Body) -> str:
        """Why it cannot be teleported. Empty if it can."""
        return "a bot keeps to its lane" if body in self.bots else ""

    def teleport(self, body: Body, pose: Pose) -> bool:
        """Refused for a body that is fixed, and for a pose that is not within the walls."""
        x0, y0, x1, y1 = self.track.field
        if allowed := not self.why_fixed(body) and x0 < pose.x < x1 and y0 < pose.y < y1:
            body.put(pose)
        return allowed

    def step(self) -> None:
        if self.bots:
            self._move_bots()
        starts = {car: car.pose for car in self.cars if not car.was_put}
        self._move_cars(np.array([[car.next_command() for car in self.cars]], COMMAND))
        # Stopping one car can put it in the way of another.
        while blocked := [car for car, start in starts.items() if car.ran_into(self.bodies, start)]:
            for car in blocked:
                car.put(starts.pop(car))
        self._end_step(starts)

    def sense(self, car: Car, sensor: Sensor) -> np.ndarray:
        name = f"{car.name}/{sensor}"
        if name not in self._sensor_scenes:
            specs = tuple(replace(c.spec, sensors=(sensor,) if c is car else ()) for c in self.cars)
            self._simulator.load(name, replace(self._scene, cars=specs))
            self._sensor_scenes.add(name)
        commands = np.array([[(Mode.PLACE, 0, 0, 0, *c.pose, 0) for c in self.cars]], COMMAND)
        reading = self._simulator.step(name, commands, self.object_poses()[None])
        return reading.observations[self.cars.index(car)][sensor][0]

    def object_poses(self) -> np.ndarray:
        """POSE [object]."""
        return np.array([body.pose for body in self.objects], POSE)

    def _move_cars(self, commands: np.ndarray) -> np.ndarray:
        """Takes COMMAND [1, car], and returns CAR_STATE [car]."""
        (state,) = self._simulator.step("motion", commands, self.object_poses()[None]).state
        for car, pose, measured in zip(self.cars, poses_of(state), state, strict=True):
            car.move(pose)
            car.speed, car.steering, car.yaw_rate = measured[["speed", "steering", "yaw_rate"]].item()
            car.slide = float(measured["slide"])
        return state

    def _end_step(self, starts: Mapping[Car, Pose]) -> None:
        """`starts` holds the cars that drove, and were not put somewhere."""
        for car, start in starts.items():
            car.odometry = car.odometry.then(car.pose.seen_from(start))
        self.steps += 1

    def _move_bots(self) -> None:
        """As in a race, they all wait when one meets a car."""
        before, starts = snapshot(self._objects), [bot.pose for bot in self.bots]
        _drive_bots(self._rule_book, *self._courses, self._worlds, self._objects)
        for bot, pose in zip(self.bots, poses_of(self._objects[len(self.obstacles) :]), strict=True):
            bot.move(pose)
        if any(bot.ran_into(self.cars, start) for bot, start in zip(self.bots, starts, strict=True)):
            self._objects, self._worlds["bot_wait"] = before, self._rule_book["bot_penalty_steps"]
            for bot, start in zip(self.bots, starts, strict=True):
                bot.put(start)


def poses_of(records: np.ndarray) -> list[Pose]:
    return [Pose(*values) for values in records[["x", "y", "yaw"]].tolist()]


@kernel
def _line_up(
    rule_book: np.ndarray,
    table: np.ndarray,
    waypoints: np.ndarray,
    worlds: np.ndarray,
    racers: np.ndarray,
    objects: np.ndarray,
    grid: np.ndarray,
) -> None:
    begin_episode(rule_book[0], table, waypoints, worlds[0], racers, objects, grid)


@kernel
def _drive_bots(
    rule_book: np.ndarray, table: np.ndarray, waypoints: np.ndarray, worlds: np.ndarray, objects: np.ndarray
) -> None:
    drive_bots(rule_book[0], table[worlds[0].course], waypoints, worlds[0], objects)
