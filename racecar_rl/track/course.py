"""Tracks packed for kernels, and the geometry that kernels ask of them.

A course is a track in one direction: course 2 k is track k as written, and 2 k + 1 its reverse.
Every search stays near a known segment, so a car's position never leaps to another stretch that passes close
by. Where waypoints are dense, it takes a chord in place of many segments, unless that could change its
answer. So its cost grows little with either a track's length or its detail.
"""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from racecar_rl.kernels import Record, clip, device, record
from racecar_rl.track.segments import between, chords_of, crosses, is_near, project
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
    leap="f8",  # the segments that a chord from here spans
    slack="f8",  # how far the lines stray from their chords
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
        [
            np.column_stack([c.rows, (c.abreast + np.tile(c.centre, 2)) / 2, c.arc, chords_of(c)])
            for c in courses
        ]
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
def locate(course: Record, waypoints: np.ndarray, near: float, x: float, y: float) -> tuple[float, float]:
    """The arc of the centre-line point nearest to (x, y), within reach of `near`, and the distance to it."""
    index, t, distance = _nearest(course, waypoints, CENTRE, near, x, y)
    a, b = waypoints[index], waypoints[index + 1]
    return b.arc if t == 1.0 else a.arc + t * (b.arc - a.arc), distance


@device
def nearest_borders(course: Record, waypoints: np.ndarray, arc: float) -> tuple[float, float, float, float]:
    """Inner x, y and outer x, y: the border points nearest to the centre-line point at `arc`."""
    x, y = lane_point(course, waypoints, arc, CENTRE)
    index, t, _ = _nearest(course, waypoints, INNER, arc, x, y)
    inner_x, inner_y = between(waypoints[index], waypoints[index + 1], INNER, t)
    index, t, _ = _nearest(course, waypoints, OUTER, arc, x, y)
    outer_x, outer_y = between(waypoints[index], waypoints[index + 1], OUTER, t)
    return inner_x, inner_y, outer_x, outer_y


@device
def on_road(course: Record, waypoints: np.ndarray, segment: int, count: int, x: float, y: float) -> bool:
    """Whether (x, y) is on the stretch of road that `window` returned."""
    b = waypoints[course.first + segment]
    inside = crosses(x, y, b.inner_x, b.inner_y, b.outer_x, b.outer_y)
    while count > 0:
        a, leap = b, int(b.leap) if b.leap <= count else 1
        b = waypoints[course.first + segment + leap]
        if leap > 1 and (
            is_near(x, y, a.inner_x, a.inner_y, b.inner_x, b.inner_y, a.slack)
            or is_near(x, y, a.outer_x, a.outer_y, b.outer_x, b.outer_y, a.slack)
        ):
            b, leap = waypoints[course.first + segment + 1], 1
        inside ^= crosses(x, y, a.inner_x, a.inner_y, b.inner_x, b.inner_y)
        inside ^= crosses(x, y, a.outer_x, a.outer_y, b.outer_x, b.outer_y)
        segment, count = segment + leap, count - leap
        if segment == course.segments and count > 0:
            segment, b = 0, waypoints[course.first]
    return inside ^ crosses(x, y, b.inner_x, b.inner_y, b.outer_x, b.outer_y)


@device
def _nearest(
    course: Record, waypoints: np.ndarray, line: float, near: float, x: float, y: float
) -> tuple[int, float, float]:
    """A line's nearest segment to (x, y), as an index of `waypoints`; the fraction along; the distance."""
    segment, count = window(course, waypoints, near)
    found = course.first + segment_at(course, waypoints, wrap(course, near))
    fraction, bound = project(waypoints[found], waypoints[found + 1], line, x, y)
    best, bound = math.inf, math.sqrt(bound)
    while count > 0:
        index = course.first + segment
        a, leap = waypoints[index], int(waypoints[index].leap)
        if not (
            1 < leap <= count and project(a, waypoints[index + leap], line, x, y)[1] > (bound + a.slack) ** 2
        ):
            leap, (t, squared) = 1, project(a, waypoints[index + 1], line, x, y)
            if squared < best:
                found, fraction, best, bound = index, t, squared, min(bound, math.sqrt(squared))
        segment, count = segment + leap if segment + leap < course.segments else 0, count - leap
    return found, fraction, math.sqrt(best)
