"""Offers a Simulator's interface as services."""

from typing import Any

from std_srvs.srv import Empty

import racecar_rl.srv as srv
from racecar_rl.errors import RacecarError
from racecar_rl.ros import names
from racecar_rl.ros.messages import records, scene_of, step_response
from racecar_rl.ros.node import RacecarNode
from racecar_rl.sim.interface import COMMAND, POSE, Simulator, SimulatorPaused


class SimulatorServer:
    """A worker pauses between its own iterations, and its next unpause must not undo a user's pause.

    So while a scene is loaded, two pauses can be in force at once: one for each.
    """

    def __init__(self, node: RacecarNode, simulator: Simulator) -> None:
        self._simulator, self._pauses = simulator, 0
        self._worlds: dict[str, int] = {}
        for pause, unpause in names.PAUSE_PAIRS:
            node.create_service(Empty, pause, self._pause)
            node.create_service(Empty, unpause, self._unpause)
        capacity = srv.GetCapacity.Response(max_worlds=simulator.max_worlds)
        node.create_service(srv.GetCapacity, names.GET_CAPACITY, lambda request, response: capacity)
        node.create_service(srv.Reset, names.RESET, self._reset)
        node.create_service(srv.Step, names.STEP, self._step)

    def _pause(self, request: Any, response: Any) -> Any:
        self._pauses = min(self._pauses + 1, 2 if self._worlds else 1)
        self._simulator.pause()
        return response

    def _unpause(self, request: Any, response: Any) -> Any:
        self._pauses = max(self._pauses - 1, 0)
        if not self._pauses:
            self._simulator.unpause()
        return response

    def _reset(self, request: Any, response: Any) -> Any:
        try:
            self._simulator.load(request.scene, scene_of(request))
        except (RacecarError, ValueError) as error:
            return srv.Reset.Response(message=str(error))
        self._worlds[request.scene] = request.worlds
        return srv.Reset.Response(success=True)

    def _step(self, request: Any, response: Any) -> Any:
        shape = (self._worlds.get(request.scene, 1), -1)
        try:
            commands = records(request.commands, COMMAND, shape)
            objects = records(request.objects, POSE, shape)
            return step_response(self._simulator.step(request.scene, commands, objects))
        except SimulatorPaused as error:
            self._pauses = min(self._pauses, 1)  # a worker that steps holds no pause
            return srv.Step.Response(paused=True, message=str(error))
        except ValueError:
            needs = f"{COMMAND.itemsize // 8} numbers for each car, and {POSE.itemsize // 8} for each object"
            return srv.Step.Response(message=f"A step needs {needs}.")
        except RacecarError as error:
            return srv.Step.Response(message=str(error))
