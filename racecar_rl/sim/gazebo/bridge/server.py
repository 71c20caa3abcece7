"""A Gazebo server inside this process, which ticks only when it is told to."""

import json
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gz import common, sim
from gz.math import Pose3d
from gz.msgs.material_color_pb2 import MaterialColor
from gz.transport import Node

from .car import KINDS, Car
from .sensors import Camera, Lidar

STILL_TICKS = 3
"""When no car drives, a step needs only enough ticks for new poses and colours to reach the renderer."""


class Server:
    def __init__(self, folder: Path) -> None:
        common.set_verbosity(1)
        self._drivetrains = json.loads((folder / "cars.json").read_text())
        self._cars: list[Car] = []
        self._sensors: dict[str, Camera | Lidar] = {}
        self._orders: Sequence[dict[str, Any]] = []
        self._props: dict[str, list[float]] = {}
        self._states: list[tuple[float, ...]] = []
        self._tick = self._ticks = 0
        self._time = 0.0
        self._fixture = sim.TestFixture(str(folder / "world.sdf"))
        self._fixture.on_pre_update(self._before_tick)
        self._fixture.on_post_update(self._after_tick)
        self._fixture.finalize()
        self._node = Node()
        self._painter = self._node.advertise("/world/racecar/material_color", MaterialColor)
        self._run(1)

    def step(
        self,
        ticks: int,
        cars: Sequence[dict[str, Any]],
        props: dict[str, list[float]],
        paint: dict[str, dict[str, list[float]]],
        sensors: Sequence[str],
    ) -> tuple[list[tuple[float, ...]], list[bytes]]:
        """A car is `put` somewhere, is told to `drive`, or both. Props go to x, y, z and yaw."""
        due = [self._sensor(name) for name in sensors]
        for visual, colours in paint.items():
            material = {key: dict(zip("rgba", (*rgb, 1), strict=True)) for key, rgb in colours.items()}
            self._painter.publish(MaterialColor(entity={"name": visual}, entity_match="ALL", **material))
        self._orders, self._props = cars, props
        self._tick = 0
        self._ticks = ticks if any(order["drive"] for order in cars) else STILL_TICKS
        self._run(self._ticks - 1)
        for sensor in due:
            sensor.arm()
        self._run(1)
        return self._states, [sensor.read(self._time) for sensor in due]

    def _sensor(self, name: str) -> Camera | Lidar:
        if name not in self._sensors:
            sensor = self._sensors[name] = Lidar(name) if name.endswith("lidar") else Camera(name)
            while not sensor.is_ready():
                self._run(1)
                time.sleep(0.02)
        return self._sensors[name]

    def _run(self, ticks: int) -> None:
        if not self._fixture.server().run(True, ticks, False):
            sys.exit("The server would not run.")

    def _before_tick(self, info: Any, ecm: Any) -> None:
        if info.paused:
            return
        if not self._cars:
            self._world = sim.World(sim.world_entity(ecm))
            for number, drivetrain in enumerate(self._drivetrains):
                kind, model = KINDS[drivetrain.pop("kind")], self._world.model_by_name(ecm, f"car_{number}")
                self._cars.append(kind(ecm, model, **drivetrain))
        while self._props:
            name, (x, y, z, yaw) = self._props.popitem()
            sim.Model(self._world.model_by_name(ecm, name)).set_world_pose_cmd(
                ecm, Pose3d(x, y, z, 0, 0, yaw)
            )
        for car, order in zip(self._cars, self._orders, strict=False):
            if pose := order.pop("put", None):
                car.put(ecm, *pose)
            else:
                car.drive(ecm, self._tick, info.dt.total_seconds(), *order["drive"] or (0.0, 0.0))

    def _after_tick(self, info: Any, ecm: Any) -> None:
        if not info.paused:
            self._tick += 1
            if self._tick == self._ticks:
                self._states = [car.state(ecm) for car in self._cars]
                self._time = info.sim_time.total_seconds()
                self._orders = []
