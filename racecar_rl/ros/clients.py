"""The workers' interfaces, over the services of the other nodes."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from std_srvs.srv import Empty, Trigger

import racecar_rl.srv as srv
from racecar_rl.console import PEER_TIMEOUT, log, wait_for
from racecar_rl.errors import RacecarError
from racecar_rl.ros import names
from racecar_rl.ros.experience import experience_request, update_of
from racecar_rl.ros.messages import (
    arrays_of,
    floats,
    frames_request,
    reading_of,
    reset_request,
)
from racecar_rl.ros.node import CALL_TIMEOUT, RacecarNode, Remote
from racecar_rl.sim.interface import Reading, Scene, Simulator, SimulatorPaused
from racecar_rl.state_dict import StateDict
from racecar_rl.training.interface import Update
from racecar_rl.training.rollout_worker import Delivery
from racecar_rl.video.frame import Frame
from racecar_rl.video.recorder import Clip, Recording

FRAMES_PER_CALL = 50


class RosSimulator(Simulator):
    """If it is `patient`, a step waits for the end of a pause that someone else asked for."""

    def __init__(self, node: RacecarNode, pause: str, unpause: str, patient: bool = True) -> None:
        self._pause, self._unpause = (Remote(node, Empty, name, "simulator") for name in (pause, unpause))
        self._reset = Remote(node, srv.Reset, names.RESET, "simulator")
        self._step = Remote(node, srv.Step, names.STEP, "simulator")
        self._capacity = Remote(node, srv.GetCapacity, names.GET_CAPACITY, "simulator")
        self._patient = patient

    @cached_property
    def max_worlds(self) -> int:  # type: ignore[override]
        return self._capacity.call().max_worlds

    def load(self, name: str, scene: Scene) -> None:
        _checked(self._reset.call(reset_request(name, scene)))

    def step(self, name: str, commands: np.ndarray, objects: np.ndarray) -> Reading:
        request = srv.Step.Request(scene=name, commands=floats(commands), objects=floats(objects))
        response = self._step.call(request)

        def resumed() -> bool:
            nonlocal response
            response = self._step.call(request)
            return not response.paused

        if response.paused and self._patient:
            log.info("The simulator has been paused. Call /%s to go on.", names.UNPAUSE)
            wait_for("the simulator to be unpaused", resumed, PEER_TIMEOUT)
        if response.paused:
            raise SimulatorPaused(response.message)
        return reading_of(_checked(response), commands.shape)

    def pause(self) -> None:
        self._pause.call()

    def unpause(self) -> None:
        self._unpause.call()


class RosTrainer:
    """Worker 0 shares the trainer's namespace. Each further one is a level below, with its own simulator."""

    def __init__(self, node: RacecarNode, worker: int) -> None:
        self._node, self._worker = node, worker
        above = node.get_namespace().rpartition("/")[0] + "/" if worker else ""
        self._get_run = Remote(node, Trigger, above + names.GET_RUN, "training_worker")
        self._experience = Remote(node, srv.Experience, above + names.EXPERIENCE, "training_worker")

    def run_location(self) -> str:
        return self._get_run.call().message

    def join(self) -> tuple[Update, StateDict]:
        """The newest checkpoint, and the state of this worker's last delivery, if it has made one."""
        response = self._experience.call(srv.Experience.Request(worker=self._worker))
        return update_of(response), arrays_of(response.state)

    def send(self, delivery: Delivery) -> None:
        self._sent = self._experience.send(experience_request(delivery))

    def receive(self) -> Update:
        return update_of(self._experience.reply(self._sent, PEER_TIMEOUT))


class RosRecorder(Recording):
    def __init__(self, node: RacecarNode, cars: Sequence[str]) -> None:
        self._add = Remote(node, srv.AddFrames, names.ADD_FRAMES, "mp4_recorder")
        self._subscribe, self._unsubscribe = (
            [Remote(node, Empty, name.format(car=car), "mp4_recorder") for car in cars]
            for name in (names.SUBSCRIBE, names.UNSUBSCRIBE)
        )
        self._closing: list[tuple[Remote, Any]] = []
        self._frames = 0

    def record(self, clip: Clip, frames: Sequence[Frame]) -> None:
        self.wait()
        for service in self._subscribe:
            service.call()
        for first in range(0, len(frames), FRAMES_PER_CALL):
            self._add.call(frames_request(clip, frames[first : first + FRAMES_PER_CALL]))
        self._closing = [(service, service.send()) for service in self._unsubscribe]
        self._frames = len(frames)

    def wait(self) -> None:
        closing, self._closing = self._closing, []
        for service, future in closing:
            service.reply(future, CALL_TIMEOUT + self._frames)  # a second a frame is ample for any grid


def _checked(response: Any) -> Any:
    if not response.success:
        raise RacecarError(response.message)
    return response
