"""Puts a free drive or a race on its topics and services, and publishes each step."""

from collections.abc import Callable
from functools import partial
from typing import Any

from rosgraph_msgs.msg import Clock
from std_srvs.srv import Empty

from racecar_rl.console import interrupted, log
from racecar_rl.evaluation.live_race import LiveRace
from racecar_rl.evaluation.practice import Practice
from racecar_rl.race.refereed_drive import RefereedDrive
from racecar_rl.ros import names
from racecar_rl.ros.free_running.commands import obey
from racecar_rl.ros.free_running.frames import frame_outlets
from racecar_rl.ros.free_running.geometry import now
from racecar_rl.ros.free_running.markers import latch_centre_line, marker_outlet
from racecar_rl.ros.free_running.outlet import Outlet
from racecar_rl.ros.free_running.packages import OPTIONAL, installed
from racecar_rl.ros.free_running.playback import Playback, State
from racecar_rl.ros.free_running.race_topics import RaceTopics
from racecar_rl.ros.free_running.sensors import ONE_EYE, TWO_EYES, ScanOutlet, camera_outlets
from racecar_rl.ros.free_running.views import view_outlets
from racecar_rl.ros.node import RacecarNode
from racecar_rl.sim.interface import Simulator


class FreeRunningServer:
    def __init__(self, node: RacecarNode, simulator: Simulator, practice: Practice) -> None:
        self._node = node
        self._drive = drive = practice.start(simulator)
        self.race: LiveRace | None = None
        self._race_topics: list[RaceTopics] = []
        if practice.card and isinstance(drive, RefereedDrive):
            self.race = LiveRace(practice.card, drive)
            self._race_topics.append(RaceTopics(node, self.race))
        eyes = TWO_EYES if practice.stereo else ONE_EYE
        latch_centre_line(node, drive, practice.rules.reverse)
        # The cameras follow the rest, so that whoever answers a frame already has all that goes with it.
        self._outlets: list[Outlet | RaceTopics] = [
            Outlet(node, Clock, names.CLOCK, lambda: Clock(clock=now(drive))),
            *self._race_topics,
            *frame_outlets(node, drive, eyes),
            *self._offer_gazebo_entities(),
            marker_outlet(node, drive),
            *(ScanOutlet(node, drive, car) for car in drive.cars),
            *(outlet for car in drive.cars for outlet in camera_outlets(node, drive, car, eyes)),
            *view_outlets(node, drive, practice.rules.reverse),
        ]
        for car in drive.cars:
            obey(node, car, alone=len(drive.cars) == 1)
        awaited = [car for car in drive.cars if car.name in practice.awaited]
        self._playback = Playback(node, simulator, self._step, practice.settings.real_time_factor, awaited)
        _offer(node, names.RESET_WORLD, drive.reset)
        for pause, unpause in names.PAUSE_PAIRS:
            _offer(node, pause, partial(self._playback.change, State.PAUSED))
            _offer(node, unpause, partial(self._playback.change, State.PLAYING))
        self._offer_standard_services()
        for package, lost in OPTIONAL.items():
            if not installed(package):
                log.info("Note: the package %s is not installed, so %s.", package, lost)
        log.info("Simulating %s on %s. Ctrl-C stops.", ", ".join(practice.cars), drive.track.name)

    def serve(self) -> None:
        """Until Ctrl-C, the end of the race, or a request to quit."""
        self._node.serve(until=lambda: self._playback.state is State.QUITTING)
        self._playback.change(State.QUITTING)
        if not interrupted.is_set():
            self._node.spin_once(0)  # answers a call for steps that were cut short
        for topics in self._race_topics:
            topics.flush()

    def _step(self) -> None:
        (self.race or self._drive).step()
        for outlet in self._outlets:
            outlet.publish()
        if self.race and self.race.drive.finished:
            self._playback.change(State.QUITTING)

    def _offer_gazebo_entities(self) -> list[Outlet]:
        if not installed("gazebo_msgs"):
            return []
        from racecar_rl.ros.free_running.gazebo_entities import GazeboEntities

        return [GazeboEntities(self._node, self._drive)]

    def _offer_standard_services(self) -> None:
        if installed("simulation_interfaces"):
            from racecar_rl.ros.free_running.standard_control import StandardControl
            from racecar_rl.ros.free_running.standard_entities import StandardEntities

            StandardControl(self._node, self._drive, self._playback)
            StandardEntities(self._node, self._drive)


def _offer(node: RacecarNode, name: str, action: Callable[[], None]) -> None:
    def serve(request: Any, response: Any) -> Any:
        action()
        return response

    node.create_service(Empty, name, serve)
