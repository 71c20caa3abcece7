"""The geometry behind `params`, measured for many steps at once."""

import math
from collections.abc import Sequence

import numpy as np

from racecar_rl.kernels import Record, device, kernel
from racecar_rl.race.rewards.params import CALL, SEEN_OBJECT, Calls, CentreLine
from racecar_rl.race.status import Status
from racecar_rl.sim.car import NOSE, WHEELS, to_body, to_world
from racecar_rl.sim.interface import STEP_HZ
from racecar_rl.sim.lens import FIELD_OF_VIEW
from racecar_rl.track.course import directed, locate, nearest_borders, pack, segment_at
from racecar_rl.track.track import Track

FIRST_DRIVEN_STEP = 2
"""Step 1 prepares the car, and calls no reward function."""

_VIEW_SLOPE, _VIEW_NEAR = math.tan(FIELD_OF_VIEW / 2), 0.2


class Survey:
    def __init__(self, tracks: Sequence[Track], first_step: int = FIRST_DRIVEN_STEP) -> None:
        """Waypoints are numbered as in `tracks`, which may lack the repeated rows of those driven."""
        self._courses, self._renumber = pack(tracks), first_step - FIRST_DRIVEN_STEP
        self.lines = [
            CentreLine([(x, y) for x, y in track.centre.tolist()], track.length) for track in directed(tracks)
        ]

    def calls(self, rows: np.ndarray, objects: np.ndarray, chosen: np.ndarray) -> Calls:
        """For some of RACER [step, world, car] with OBJECT [step, world, object], by their flat indices."""
        worlds, count = math.prod(rows.shape[:-1]), objects.shape[-1]
        calls = Calls(np.zeros(len(chosen), CALL), np.zeros((len(chosen), count), SEEN_OBJECT))
        rows, objects = rows.reshape(worlds, rows.shape[-1]), objects.reshape(worlds, count)
        _survey(*self._courses, rows, objects, chosen, *calls)
        calls.cars["steps"] += self._renumber
        return calls


@kernel
def _survey(
    table: np.ndarray,
    waypoints: np.ndarray,
    rows: np.ndarray,
    objects: np.ndarray,
    chosen: np.ndarray,
    calls: np.ndarray,
    seen: np.ndarray,
) -> None:
    for i in range(len(chosen)):
        world, car = divmod(chosen[i], rows.shape[1])
        row = rows[world, car]
        _describe_car(table[row.course], waypoints, row, calls[i])
        if objects.shape[1] > 0:
            _describe_objects(table[row.course], waypoints, objects[world], seen[i])
            _find_neighbours(table[row.course], row, seen[i], calls[i])
            calls[i].sees_object = _is_in_view(row, objects[world, calls[i].object_ahead])


@device
def _describe_car(course: Record, waypoints: np.ndarray, row: Record, call: Record) -> None:
    call.x, call.y, call.heading = row.nose_x, row.nose_y, math.degrees(row.yaw)
    call.speed, call.steering = row.speed, row.steering_deg
    call.steps, call.time, call.course = row.steps, row.clock / STEP_HZ, row.course
    call.progress, call.arc, call.off_centre = row.progress, row.arc, row.off_centre
    call.is_left, call.width = _side_and_width(course, waypoints, row.arc, row.nose_x, row.nose_y)
    call.waypoint_behind = segment_at(course, waypoints, row.arc) + (row.arc >= course.length)
    call.waypoint_ahead = (call.waypoint_behind + 1) % (course.segments + 1)
    call.all_wheels_on, call.is_off = row.wheels_on == len(WHEELS), row.wheels_on == 0
    call.is_crashed = row.status == Status.CRASHED.value


@device
def _side_and_width(
    course: Record, waypoints: np.ndarray, arc: float, x: float, y: float
) -> tuple[bool, float]:
    """Whether (x, y) is on the left in the direction of travel, and the width of the road at `arc`."""
    inner_x, inner_y, outer_x, outer_y = nearest_borders(course, waypoints, arc)
    is_inner = (x - inner_x) ** 2 + (y - inner_y) ** 2 < (x - outer_x) ** 2 + (y - outer_y) ** 2
    return is_inner == course.inner_is_left, math.hypot(inner_x - outer_x, inner_y - outer_y)


@device
def _describe_objects(course: Record, waypoints: np.ndarray, objects: np.ndarray, seen: np.ndarray) -> None:
    last = objects[len(objects) - 1]  # a bot, if there is any
    for i in range(len(objects)):
        thing, told = objects[i], seen[i]
        told.x, told.y = thing.x, thing.y
        told.arc, told.off_centre = locate(course, waypoints, thing.arc, thing.x, thing.y)
        told.is_left = _side_and_width(course, waypoints, told.arc, thing.x, thing.y)[0]
        if last.is_bot:
            told.heading, told.speed = thing.yaw, thing.speed if thing.is_bot else last.speed


@device
def _find_neighbours(course: Record, row: Record, seen: np.ndarray, call: Record) -> None:
    """Going back round the lap from the car, the object behind comes first and the one ahead last."""
    nearest, farthest = math.inf, -math.inf
    for i in range(len(seen)):
        back = (row.arc - seen[i].arc) % course.length
        if back < nearest:
            nearest, call.object_behind = back, i
        if back > farthest:
            farthest, call.object_ahead = back, i


@device
def _is_in_view(row: Record, thing: Record) -> bool:
    """Whether an object's centre or a corner is in the camera's field, seen from above."""
    for along, across in ((0, 0), (1, 1), (1, -1), (-1, 1), (-1, -1)):
        x, y = to_world(thing, along * thing.half_length, across * thing.half_width)
        forward, left = to_body(row, x, y)
        if forward - NOSE >= _VIEW_NEAR and abs(left) <= (forward - NOSE) * _VIEW_SLOPE:
            return True
    return False
