"""Obstacles and bots: where they start, and how bots drive. Bots have no physics, and avoid nothing."""

import math

import numpy as np

from racecar_rl.kernels import Record, clip, device, uniform
from racecar_rl.sim.interface import STEP_HZ
from racecar_rl.track.course import INNER, OUTER, gap, lane_point

CLEAR_BEFORE_LINE = 1.0
"""Objects start at least this far before waypoint 0."""
NEARBY = 1.0
"""A car is not put into the lane of an object that is nearer than this along the track."""
_SMOOTHING = 0.12
"""A bot follows its lane averaged over this distance each way, which rounds the corners between waypoints."""


@device
def lay_out(rules: Record, course: Record, waypoints: np.ndarray, world: Record, objects: np.ndarray) -> None:
    _spread(course, world, objects[: rules.obstacles], rules.obstacle_spacing, rules.random_obstacles)
    _spread(course, world, objects[rules.obstacles :], rules.bot_spacing, rules.random_bots)
    for i in range(len(objects)):
        thing = objects[i]
        if thing.fixed_fraction >= 0:
            thing.arc, thing.lane = thing.fixed_fraction * course.length, thing.fixed_lane
        _hold_lane(rules, world, thing)
        _set_pose(rules, course, waypoints, thing)


@device
def _spread(course: Record, world: Record, group: np.ndarray, spacing: float, at_random: bool) -> None:
    """Space a group evenly, then redraw each member between its neighbours, in random order."""
    count = len(group)
    high = max(course.length - CLEAR_BEFORE_LINE, 0.0)
    low = min(spacing, high)
    for i in range(count):
        group[i].arc = low + (high - low) * i / max(count - 1, 1)
        group[i].lane = OUTER if i % 2 else INNER
        group[i].waiting = at_random
    for remaining in range(count if at_random else 0, 0, -1):
        skip, i = int(uniform(world, 0.0, float(remaining))), 0
        while skip > 0 or not group[i].waiting:
            skip -= int(group[i].waiting)
            i += 1
        earliest = group[i - 1].arc + spacing if i > 0 else low
        latest = group[i + 1].arc - spacing if i + 1 < count else high
        if earliest < latest:
            group[i].arc = uniform(world, earliest, latest)
        group[i].lane = INNER if uniform(world, 0.0, 1.0) < 0.5 else OUTER
        group[i].waiting = False


@device
def drive_bots(
    rules: Record, course: Record, waypoints: np.ndarray, world: Record, objects: np.ndarray
) -> None:
    if world.bot_wait > 0:
        world.bot_wait -= 1
        return
    for i in range(rules.obstacles, len(objects)):
        bot = objects[i]
        bot.arc = (bot.arc + bot.speed / STEP_HZ) % course.length
        if rules.lane_changes and bot.hold_steps > 0:
            bot.hold_steps -= 1
        elif rules.lane_changes:
            bot.crossed += bot.speed / STEP_HZ
            if bot.crossed >= rules.lane_change_distance + 2 * _SMOOTHING:
                bot.lane = -bot.lane
                _hold_lane(rules, world, bot)
        _set_pose(rules, course, waypoints, bot)


@device
def _hold_lane(rules: Record, world: Record, bot: Record) -> None:
    bot.crossed = 0.0
    bot.hold_steps = round(uniform(world, rules.lane_time_min, rules.lane_time_max) * STEP_HZ)


@device
def lane_at(rules: Record, thing: Record, ahead: float) -> float:
    """Where an object will be between the lanes, `ahead` metres from now.

    A change has a margin at each end, so that it enters and leaves the smoothed stretch without a jolt.
    """
    share = (thing.crossed + ahead - _SMOOTHING) / rules.lane_change_distance
    return thing.lane * math.cos(math.pi * clip(share, 0.0, 1.0))


@device
def _set_pose(rules: Record, course: Record, waypoints: np.ndarray, thing: Record) -> None:
    back_x, back_y = lane_point(course, waypoints, thing.arc - _SMOOTHING, lane_at(rules, thing, -_SMOOTHING))
    next_x, next_y = lane_point(course, waypoints, thing.arc + _SMOOTHING, lane_at(rules, thing, _SMOOTHING))
    thing.across = lane_at(rules, thing, 0.0)
    thing.x, thing.y = lane_point(course, waypoints, thing.arc, thing.across)
    thing.yaw = math.atan2(next_y - back_y, next_x - back_x)
    if thing.is_bot:
        thing.x, thing.y = (back_x + 2 * thing.x + next_x) / 4, (back_y + 2 * thing.y + next_y) / 4


@device
def nearby_object(course: Record, objects: np.ndarray, arc: float) -> int:
    """The object nearest to `arc` along the track, if it is NEARBY; otherwise -1."""
    nearest, distance = -1, NEARBY - 1e-9
    for i in range(len(objects)):
        if abs(gap(course, arc, objects[i].arc)) < distance:
            nearest, distance = i, abs(gap(course, arc, objects[i].arc))
    return nearest


@device
def free_lane(rules: Record, thing: Record) -> float:
    """The lane that an object is not in."""
    return OUTER if lane_at(rules, thing, 0.0) > 0 else INNER
