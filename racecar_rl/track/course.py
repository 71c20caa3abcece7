"""Tracks packed for kernels, and the geometry that kernels ask of them.

A course is a track in one direction: course 2 k is track k as written, and 2 k + 1 its reverse.
Every search stays near a known segment, so its cost does not grow with the track, and a car's
position never leaps to another stretch that passes close by.
"""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from racecar_rl.kernels import Record, clip, device, record
from racecar_rl.track.track import REPEAT_TOLERANCE, Track

WAYPOINT = record(
    x="f8",
    y="f8",
    inner_x="f8",
    inner_y="f8",
    outer_x="f8",
    outer_y="f8",
    inner_lane_x="f8",  # straight across from the waypoint, which its border points need not be
    inner_lane_y="f8",
    outer_lane_x="f8",
    outer_lane_y="f8",
    arc="f8",
)
COURSE = record(first="i8", segments="i8", length="f8", is_loop="?", inner_is_left="?")

INNER, CENTRE, OUTER = 1.0, 0.0, -1.0
"""Lanes. The inner and outer lanes run midway between the centre line and a border."""

REACH = 1.5
"""How far along the track, in metres each way, a search looks."""
_PAST_REPEATS = 1e-6


class Courses(NamedTuple):
    table: np.ndarray
    waypoints: np.ndarray


def directed(tracks: Sequence[Track]) -> list[Track]:
    """The track of each course."""
    return [one_way for track in tracks for one_way in (track, track.reversed())]


def pack(tracks: Sequence[Track]) -> Courses:
    return _packed(tuple(tracks))


@functools.lru_cache(maxsize=1)
def _packed(tracks: tuple[Track, ...]) -> Courses:
    """Kept, because each evaluation packs its run's tracks again."""
    courses = directed(tracks)
    firsts = np.cumsum([0] + [len(course.rows) for course in courses])
    table = [
        (first, len(course.rows) - 1, course.length, course.is_loop, course.inner_is_left)
        for first, course in zip(firsts, courses, strict=False)
    ]
    waypoints = np.concatenate(
        [np.column_stack([c.rows, (c.abreast + np.tile(c.centre, 2)) / 2, c.arc]) for c in courses]
    )
    return Courses(np.array(table, COURSE), np.ascontiguousarray(waypoints).view(WAYPOINT).ravel())


@device
def wrap(course: Record, arc: float) -> float:
    """Bring a distance along the centre line onto the course."""
    return arc % course.length if course.is_loop else clip(arc, 0.0, course.length)


@device
def gap(course: Record, origin: float, target: float) -> float:
    """How far `target` lies ahead of `origin` by the shorter way round; negative if behind."""
    if not course.is_loop:
        return target - origin
    return (target - origin + course.length / 2) % course.length - course.length / 2


@device
def segment_at(course: Record, waypoints: np.ndarray, arc: float) -> int:
    """The last segment that starts at or before `arc`."""
    low, high = 0, course.segments - 1
    while low < high:
        middle = (low + high + 1) // 2
        if waypoints[course.first + middle].arc <= arc:
            low = middle
        else:
            high = middle - 1
    return low


@device
def lane_point(course: Record, waypoints: np.ndarray, arc: float, lane: float) -> tuple[float, float]:
    """The point at `arc` on a lane, or between lanes for a fractional `lane`."""
    arc = wrap(course, arc)
    index = course.first + segment_at(course, waypoints, arc)
    a, b = waypoints[index], waypoints[index + 1]
    t = (arc - a.arc) / max(b.arc - a.arc, REPEAT_TOLERANCE)
    x, y = a.x + t * (b.x - a.x), a.y + t * (b.y - a.y)
    if lane > 0:
        ax, ay, bx, by = a.inner_lane_x, a.inner_lane_y, b.inner_lane_x, b.inner_lane_y
    else:
        ax, ay, bx, by = a.outer_lane_x, a.outer_lane_y, b.outer_lane_x, b.outer_lane_y
    return x + abs(lane) * (ax + t * (bx - ax) - x), y + abs(lane) * (ay + t * (by - ay) - y)


@device
def heading_at(course: Record, waypoints: np.ndarray, arc: float) -> float:
    """The direction from the point at `arc` to the next waypoint."""
    # Looking a little ahead passes over repeated rows, whose direction is only rounding error.
    ahead = min(wrap(course, arc + _PAST_REPEATS), course.length - _PAST_REPEATS)
    index = course.first + segment_at(course, waypoints, ahead)
    a, b = waypoints[index], waypoints[index + 1]
    return math.atan2(b.y - a.y, b.x - a.x)


@device
def window(course: Record, waypoints: np.ndarray, arc: float) -> tuple[int, int]:
    """The first segment within reach of `arc`, and how many follow it, wrapping round a loop."""
    if course.is_loop and course.length <= 4 * REACH:
        return 0, course.segments
    first = segment_at(course, waypoints, wrap(course, arc - REACH))
    last = segment_at(course, waypoints, wrap(course, arc + REACH))
    return first, (last - first) % course.segments + 1


@device
def _project(x: float, y: float, ax: float, ay: float, bx: float, by: float) -> tuple[float, float]:
    """The fraction of the way from a to b that is nearest to (x, y), and the squared distance to it."""
    dx, dy = bx - ax, by - ay
    t = clip(((x - ax) * dx + (y - ay) * dy) / max(dx * dx + dy * dy, 1e-300), 0.0, 1.0)
    return t, (ax + t * dx - x) ** 2 + (ay + t * dy - y) ** 2


@device
def locate(course: Record, waypoints: np.ndarray, near: float, x: float, y: float) -> tuple[float, float]:
    """The arc of the centre-line point nearest to (x, y), within reach of `near`, and the distance to it."""
    segment, count = window(course, waypoints, near)
    best, arc = math.inf, near
    for _ in range(count):
        a, b = waypoints[course.first + segment], waypoints[course.first + segment + 1]
        t, squared = _project(x, y, a.x, a.y, b.x, b.y)
        if squared < best:
            best, arc = squared, b.arc if t == 1.0 else a.arc + t * (b.arc - a.arc)
        segment = segment + 1 if segment + 1 < course.segments else 0
    return arc, math.sqrt(best)


@device
def nearest_borders(course: Record, waypoints: np.ndarray, arc: float) -> tuple[float, float, float, float]:
    """Inner x, y and outer x, y: the border points nearest to the centre-line point at `arc`."""
    x, y = lane_point(course, waypoints, arc, CENTRE)
    segment, count = window(course, waypoints, arc)
    best_inner = best_outer = math.inf
    inner_x = inner_y = outer_x = outer_y = 0.0
    for _ in range(count):
        a, b = waypoints[course.first + segment], waypoints[course.first + segment + 1]
        t, squared = _project(x, y, a.inner_x, a.inner_y, b.inner_x, b.inner_y)
        if squared < best_inner:
            best_inner = squared
            inner_x, inner_y = (
                a.inner_x + t * (b.inner_x - a.inner_x),
                a.inner_y + t * (b.inner_y - a.inner_y),
            )
        t, squared = _project(x, y, a.outer_x, a.outer_y, b.outer_x, b.outer_y)
        if squared < best_outer:
            best_outer = squared
            outer_x, outer_y = (
                a.outer_x + t * (b.outer_x - a.outer_x),
                a.outer_y + t * (b.outer_y - a.outer_y),
            )
        segment = segment + 1 if segment + 1 < course.segments else 0
    return inner_x, inner_y, outer_x, outer_y


@device
def _crosses(x: float, y: float, ax: float, ay: float, bx: float, by: float) -> bool:
    """Whether the ray from (x, y) towards +x crosses the edge from a to b."""
    return (ay > y) != (by > y) and x < ax + (y - ay) / (by - ay) * (bx - ax)


@device
def on_road(course: Record, waypoints: np.ndarray, segment: int, count: int, x: float, y: float) -> bool:
    """Whether (x, y) is on the stretch of road that `window` returned."""
    b = waypoints[course.first + segment]
    inside = _crosses(x, y, b.inner_x, b.inner_y, b.outer_x, b.outer_y)
    for _ in range(count):
        a, b = waypoints[course.first + segment], waypoints[course.first + segment + 1]
        inside ^= _crosses(x, y, a.inner_x, a.inner_y, b.inner_x, b.inner_y)
        inside ^= _crosses(x, y, a.outer_x, a.outer_y, b.outer_x, b.outer_y)
        segment = segment + 1 if segment + 1 < course.segments else 0
    return inside ^ _crosses(x, y, b.inner_x, b.inner_y, b.outer_x, b.outer_y)
