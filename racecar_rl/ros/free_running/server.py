"""Steps a free drive by the wall clock, and publishes each step."""

import time
from collections.abc import Callable
from typing import Any

import rclpy.clock
from rosgraph_msgs.msg import Clock
from std_srvs.srv import Empty

from racecar_rl.console import log
from racecar_rl.evaluation.practice import Practice
from racecar_rl.ros import names
from racecar_rl.ros.free_running.commands import obey
from racecar_rl.ros.free_running.entities import Entities
from racecar_rl.ros.free_running.frames import frame_outlets
from racecar_rl.ros.free_running.geometry import now
from racecar_rl.ros.free_running.markers import marker_outlet
from racecar_rl.ros.free_running.outlet import Outlet
from racecar_rl.ros.free_running.sensors import ONE_EYE, TWO_EYES, ScanOutlet, camera_outlets
from racecar_rl.ros.free_running.views import view_outlets
from racecar_rl.ros.node import RacecarNode
from racecar_rl.sim.interface import STEP_HZ, Simulator

PATIENCE_SECONDS = 1.0
"""How long a step waits for a late command, if it waits at all."""


class FreeRunningServer:
    """A ROS timer drops the ticks that it misses, so a busy machine slows time and never rushes it."""

    def __init__(self, node: RacecarNode, simulator: Simulator, practice: Practice) -> None:
        self._simulator, self._drive = simulator, practice.start(simulator)
        drive, eyes = self._drive, TWO_EYES if practice.stereo else ONE_EYE
        self._patience, self._stepped = PATIENCE_SECONDS * practice.wait_for_commands, 0.0
        # The cameras follow the rest, so that whoever answers a frame already has all that goes with it.
        self._outlets = [
            Outlet(node, Clock, names.CLOCK, lambda: Clock(clock=now(drive))),
            *frame_outlets(node, drive, eyes),
            Entities(node, drive),
            marker_outlet(node, drive),
            *(ScanOutlet(node, drive, car) for car in drive.cars),
            *(outlet for car in drive.cars for outlet in camera_outlets(node, drive, car, eyes)),
            *view_outlets(node, drive, practice.rules.reverse),
        ]
        for car in drive.cars:
            obey(node, car, alone=len(drive.cars) == 1)
        _offer(node, names.RESET_WORLD, drive.reset)
        for pause, unpause in names.PAUSE_PAIRS:
            _offer(node, pause, self._pause)
            _offer(node, unpause, self._unpause)
        wall_clock = rclpy.clock.Clock(clock_type=rclpy.clock.ClockType.STEADY_TIME)
        period = 1 / (STEP_HZ * practice.settings.real_time_factor)
        self._timer = node.create_timer(period, self._tick, clock=wall_clock, autostart=False)
        self._unpause()
        log.info("Simulating %s on %s. Ctrl-C stops.", ", ".join(practice.cars), drive.track.name)

    def _tick(self) -> None:
        answered = all(car.joints.answered for car in self._drive.cars)
        if answered or time.monotonic() - self._stepped >= self._patience:
            self._drive.step()
            for outlet in self._outlets:
                outlet.publish()
            self._stepped = time.monotonic()

    def _pause(self) -> None:
        self._timer.cancel()
        self._simulator.pause()

    def _unpause(self) -> None:
        if self._timer.is_canceled():
            self._simulator.unpause()
            self._timer.reset()


def _offer(node: RacecarNode, name: str, action: Callable[[], None]) -> None:
    def serve(request: Any, response: Any) -> Any:
        action()
        return response

    node.create_service(Empty, name, serve)
