"""Gazebo's way to read and set where things are."""

from typing import Any

from gazebo_msgs.msg import EntityState, ModelStates
from gazebo_msgs.srv import GetEntityState, SetEntityState

from racecar_rl.race.free_drive import FreeDrive
from racecar_rl.race.pose import Pose
from racecar_rl.ros import names
from racecar_rl.ros.free_running.geometry import header, origins, pose_message, pose_of, twist
from racecar_rl.ros.free_running.outlet import Outlet
from racecar_rl.ros.node import RacecarNode


class GazeboEntities(Outlet):
    def __init__(self, node: RacecarNode, drive: FreeDrive) -> None:
        super().__init__(node, ModelStates, names.MODEL_STATES, self._states)
        self._drive, self._bodies = drive, {body.name: body for body in drive.bodies}
        self._origins = origins(drive)
        node.create_service(GetEntityState, names.GET_ENTITY_STATE, self._get)
        node.create_service(SetEntityState, names.SET_ENTITY_STATE, self._set)

    def _states(self) -> Any:
        return ModelStates(
            name=list(self._bodies),
            pose=[pose_message(body.pose) for body in self._drive.bodies],
            twist=[twist(*body.velocity) for body in self._drive.bodies],
        )

    def _get(self, request: Any, response: Any) -> Any:
        body, origin = self._bodies.get(request.name), self._origins.get(request.reference_frame)
        if body and origin:
            x, y, yaw_rate = (a - b for a, b in zip(body.velocity, origin.velocity, strict=True))
            forward, left, _ = Pose(x, y).seen_from(Pose(yaw=origin.pose.yaw))
            response.success, response.header = True, header(self._drive, origin.name)
            response.state = EntityState(
                name=body.name,
                pose=pose_message(body.pose.seen_from(origin.pose)),
                twist=twist(forward, left, yaw_rate),
                reference_frame=request.reference_frame,
            )
        return response

    def _set(self, request: Any, response: Any) -> Any:
        state = request.state
        body, origin = self._bodies.get(state.name), self._origins.get(state.reference_frame)
        if body and origin and (pose := pose_of(state.pose)):
            response.success = self._drive.teleport(body, origin.pose.then(pose))
        return response
