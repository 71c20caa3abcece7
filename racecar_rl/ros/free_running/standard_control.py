"""The services of simulation_interfaces that play, pause, reset and step the world."""

from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup
from simulation_interfaces import srv
from simulation_interfaces.msg import Result, SimulatorFeatures

from racecar_rl.race.free_drive import FreeDrive
from racecar_rl.ros import names
from racecar_rl.ros.free_running.playback import Playback, State
from racecar_rl.ros.node import RacecarNode

FEATURES = (
    SimulatorFeatures.ENTITY_CATEGORIES,
    SimulatorFeatures.ENTITY_STATE_GETTING,
    SimulatorFeatures.ENTITY_STATE_SETTING,
    SimulatorFeatures.SIMULATION_RESET,
    SimulatorFeatures.SIMULATION_RESET_TIME,
    SimulatorFeatures.SIMULATION_RESET_STATE,
    SimulatorFeatures.SIMULATION_STATE_GETTING,
    SimulatorFeatures.SIMULATION_STATE_SETTING,
    SimulatorFeatures.SIMULATION_STATE_PAUSE,
    SimulatorFeatures.STEP_SIMULATION_SINGLE,
    SimulatorFeatures.STEP_SIMULATION_MULTIPLE,
)
Scope = srv.ResetSimulation.Request


def answer(response: Any, code: int = Result.RESULT_OK, why: str = "") -> Any:
    response.result = Result(result=code, error_message=why)
    return response


class StandardControl:
    def __init__(self, node: RacecarNode, drive: FreeDrive, playback: Playback) -> None:
        self._drive, self._playback = drive, playback
        node.create_service(srv.GetSimulatorFeatures, names.GET_FEATURES, self._features)
        node.create_service(srv.GetSimulationState, names.GET_SIMULATION_STATE, self._get_state)
        node.create_service(srv.SetSimulationState, names.SET_SIMULATION_STATE, self._set_state)
        node.create_service(srv.ResetSimulation, names.RESET_SIMULATION, self._reset)
        # In the node's own group, a call that waits for its steps would hold up the timer that takes them.
        node.create_service(
            srv.StepSimulation, names.STEP_SIMULATION, self._step, callback_group=ReentrantCallbackGroup()
        )

    def _features(self, request: Any, response: Any) -> Any:
        response.features = SimulatorFeatures(features=FEATURES, custom_info="racecar_rl. A step is 1/15 s.")
        return response

    def _get_state(self, request: Any, response: Any) -> Any:
        response.state.state = int(self._playback.state)
        return answer(response)

    def _set_state(self, request: Any, response: Any) -> Any:
        wanted, present = request.state.state, self._playback.state
        if wanted not in list(State):
            known = ", ".join(f"{state.value} ({state.name.lower()})" for state in State)
            return answer(response, Result.RESULT_FEATURE_UNSUPPORTED, f"The states are {known}.")
        if wanted == present:
            return answer(
                response, response.ALREADY_IN_TARGET_STATE, f"It is {present.name.lower()} already."
            )
        if present is State.QUITTING:
            return answer(response, response.INCORRECT_TRANSITION, "The simulator is quitting.")
        self._playback.change(State(wanted))
        if wanted == State.STOPPED:
            self._drive.restart()
        return answer(response)

    def _reset(self, request: Any, response: Any) -> Any:
        scope = request.scope or Scope.SCOPE_ALL
        if scope != Scope.SCOPE_ALL and scope & ~(Scope.SCOPE_TIME | Scope.SCOPE_STATE | Scope.SCOPE_SPAWNED):
            return answer(response, Result.RESULT_FEATURE_UNSUPPORTED, f"There is no scope {scope}.")
        if self._playback.state is State.QUITTING:
            return answer(response, Result.RESULT_INCORRECT_STATE, "The simulator is quitting.")
        if scope == Scope.SCOPE_ALL:
            self._drive.restart()
            return answer(response)
        if scope & Scope.SCOPE_STATE:
            self._drive.reset()
        if scope & Scope.SCOPE_TIME:
            self._drive.reset_clock()
        return answer(response)

    async def _step(self, request: Any, response: Any) -> Any:
        if self._playback.state is not State.PAUSED:
            return answer(
                response, Result.RESULT_OPERATION_FAILED, "Pause the simulation before stepping it."
            )
        if self._playback.stepping:
            return answer(response, Result.RESULT_INCORRECT_STATE, "Another call's steps are under way.")
        if left := await self._playback.advance(request.steps):
            why = f"The simulation's state changed after {request.steps - left} of {request.steps} steps."
            return answer(response, Result.RESULT_OPERATION_FAILED, why)
        return answer(response)
