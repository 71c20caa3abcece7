"""The services of simulation_interfaces that list entities, and read and set where they are."""

import math
import re
from typing import Any

from geometry_msgs.msg import Accel, Twist, Vector3
from simulation_interfaces import srv
from simulation_interfaces.msg import Bounds, EntityCategory, EntityState, Result

from racecar_rl.errors import did_you_mean
from racecar_rl.race.bodies import Body
from racecar_rl.race.free_drive import FreeDrive
from racecar_rl.race.pose import Pose
from racecar_rl.ros import names
from racecar_rl.ros.free_running.geometry import header, origins, pose_message, pose_of, twist
from racecar_rl.ros.free_running.standard_control import answer
from racecar_rl.ros.node import RacecarNode

INVALID_POSE = 101
"""SetEntityState's own code, which the first releases of the package do not name."""
_POSIX_CLASSES = {
    "[:alnum:]": "a-zA-Z0-9",
    "[:alpha:]": "a-zA-Z",
    "[:digit:]": "0-9",
    "[:lower:]": "a-z",
    "[:upper:]": "A-Z",
}
"""Filters are POSIX's regular expressions. Python's lack these classes."""


class _Refusal(Exception):
    """A result's code and its message."""


class StandardEntities:
    def __init__(self, node: RacecarNode, drive: FreeDrive) -> None:
        self._drive = drive
        self._bodies = {body.name: body for body in drive.bodies}
        self._categories = {
            **dict.fromkeys(drive.cars, EntityCategory.CATEGORY_ROBOT),
            **dict.fromkeys(drive.obstacles, EntityCategory.CATEGORY_STATIC_OBJECT),
            **dict.fromkeys(drive.bots, EntityCategory.CATEGORY_DYNAMIC_OBJECT),
        }
        for kind, name, fill in (
            (srv.GetEntities, names.GET_ENTITIES, self._list),
            (srv.GetEntitiesStates, names.GET_ENTITIES_STATES, self._list_states),
            (srv.GetEntityState, names.GET_STANDARD_ENTITY_STATE, self._get),
            (srv.SetEntityState, names.SET_STANDARD_ENTITY_STATE, self._set),
        ):
            node.create_service(kind, name, _answering(fill))

    def _list(self, request: Any, response: Any) -> None:
        filters = request.filters
        if filters.tags.tags:
            raise _Refusal(Result.RESULT_FEATURE_UNSUPPORTED, "Entities have no tags.")
        pattern, sphere = _pattern(filters.filter), _sphere(filters.bounds)
        categories = {each.category for each in filters.categories}
        response.entities = [
            body.name
            for body in self._drive.bodies
            if pattern.search(body.name)
            and (not categories or self._categories[body] in categories)
            and (not sphere or _distance(body, sphere[0]) <= sphere[1])
        ]

    def _list_states(self, request: Any, response: Any) -> None:
        self._list(request, response)
        response.states = [self._state(self._bodies[name]) for name in response.entities]

    def _get(self, request: Any, response: Any) -> None:
        response.state = self._state(_find("entity", request.entity, self._bodies))

    def _set(self, request: Any, response: Any) -> None:
        state, body = request.state, _find("entity", request.entity, self._bodies)
        origin = _find("frame", state.header.frame_id, origins(self._drive))
        if reason := self._drive.why_fixed(body):
            raise _Refusal(Result.RESULT_OPERATION_FAILED, f"{body.name} cannot be moved: {reason}.")
        # From version 2, a request says which of its parts count.
        moving = getattr(request, "set_twist", True) and state.twist != Twist()
        pushed = getattr(request, "set_acceleration", True) and state.acceleration != Accel()
        if moving or (pushed and body in self._drive.obstacles):
            raise _Refusal(Result.RESULT_OPERATION_FAILED, f"{body.name} can only be put down at rest.")
        if not getattr(request, "set_pose", True):
            if getattr(request, "set_twist", True):
                body.put(body.pose)
            return
        q, pose = state.pose.orientation, pose_of(state.pose)
        if not pose or not math.hypot(q.x, q.y, q.z, q.w):
            raise _Refusal(INVALID_POSE, "The pose is not finite, or its quaternion is zero.")
        if not self._drive.teleport(body, origin.pose.then(pose)):
            raise _Refusal(INVALID_POSE, "The pose is outside the walls.")

    def _state(self, body: Body) -> Any:
        x, y, yaw = body.acceleration
        return EntityState(
            header=header(self._drive),
            pose=pose_message(body.pose),
            twist=twist(*body.velocity),
            acceleration=Accel(linear=Vector3(x=x, y=y), angular=Vector3(z=yaw)),
        )


def _answering(fill: Any) -> Any:
    def serve(request: Any, response: Any) -> Any:
        try:
            fill(request, response)
        except _Refusal as refusal:
            return answer(response, *refusal.args)
        return answer(response)

    return serve


def _find(kind: str, name: str, known: dict[str, Body]) -> Body:
    if name not in known:
        hint = did_you_mean(name[:80], known)
        raise _Refusal(Result.RESULT_NOT_FOUND, f"There is no {kind} called {name!r:.80}.{hint}")
    return known[name]


def _pattern(text: str) -> re.Pattern[str]:
    for name, letters in _POSIX_CLASSES.items():
        text = text.replace(name, letters)
    try:
        return re.compile(text)
    except (re.error, OverflowError, RecursionError) as error:
        why = f"The filter is not a regular expression: {error}."
        raise _Refusal(Result.RESULT_OPERATION_FAILED, why) from error


def _sphere(bounds: Any) -> tuple[Any, float] | None:
    """Its centre and radius, unless the bounds are empty."""
    if bounds.type == Bounds.TYPE_EMPTY:
        return None
    if bounds.type != Bounds.TYPE_SPHERE:
        raise _Refusal(Result.RESULT_FEATURE_UNSUPPORTED, "Bounds can only be a sphere.")
    if len(bounds.points) != 2 or not bounds.points[1].x >= 0:
        why = "A sphere has two points: its centre, and one whose x is its radius."
        raise _Refusal(Result.RESULT_OPERATION_FAILED, why)
    return bounds.points[0], bounds.points[1].x


def _distance(body: Body, point: Any) -> float:
    """To the nearest part of the body's box."""
    along, across, _ = Pose(point.x, point.y).seen_from(body.pose)
    offsets = along, across, point.z - body.size[2] / 2
    return math.hypot(*(max(abs(at) - size / 2, 0.0) for at, size in zip(offsets, body.size, strict=True)))
