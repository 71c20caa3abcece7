"""Where cars are put: on the grid when an episode starts, and back on the track after an incident."""

import math

import numpy as np

from racecar_rl.kernels import Record, clip, device, scramble, seed_stream
from racecar_rl.race.jitter import jitter_start
from racecar_rl.race.objects import free_lane, lay_out, nearby_object
from racecar_rl.race.state import Phase
from racecar_rl.race.status import Status
from racecar_rl.sim.car import LENGTH
from racecar_rl.sim.interface import Mode
from racecar_rl.track.course import CENTRE, INNER, OUTER, gap, heading_at, lane_point, wrap

SHORTEST_SPRINT = 1.0
"""On an open track, at least this many metres lie ahead of the grid."""
LONGEST_JUMP = 0.4
"""Of the track's length. Progress takes the shorter way round, so a longer jump could change its sign."""


@device
def begin_episode(
    rules: Record,
    table: np.ndarray,
    waypoints: np.ndarray,
    world: Record,
    racers: np.ndarray,
    objects: np.ndarray,
    commands: np.ndarray,
) -> None:
    """Start `world.episode`. Its number alone decides its track, direction, start and objects."""
    episode = world.episode
    world.playing = episode < rules.episode_limit
    if not world.playing:
        return
    track = (episode // 2 if rules.alternate else episode) % rules.tracks
    world.course = 2 * track + int(rules.reverse != (rules.alternate and episode % 2 == 1))
    world.bot_wait = world.parked = 0
    course = table[world.course]
    seed_stream(world, rules.seed, episode)
    lay_out(rules, course, waypoints, world, objects)

    if course.is_loop:
        line = (rules.start_offset + episode * rules.start_advance + 1e-12) % 1.0 * course.length
    else:  # from any later start, a fraction of the track would count as a lap
        line = _grid_gap(rules, course, len(racers)) * (len(racers) - 1)
    for k in range(len(racers)):
        racer = racers[k]
        racer.episode, racer.course, racer.phase = episode, world.course, Phase.PREPARE.value
        racer.steps = racer.lap = racer.resets = racer.pause_steps = racer.mercy_count = 0
        racer.lap_done = racer.done = False
        racer.lap_length = course.length if course.is_loop else max(course.length - line, SHORTEST_SPRINT)
        racer.travelled = -_grid_gap(rules, course, len(racers)) * _grid_place(rules, racers, k)
        put_on_grid(rules, course, waypoints, line, racers, k, objects, commands[k])
        racer.arc = racer.search_arc


@device
def put_on_grid(
    rules: Record,
    course: Record,
    waypoints: np.ndarray,
    line: float,
    racers: np.ndarray,
    k: int,
    objects: np.ndarray,
    command: Record,
) -> None:
    """Car k's place behind the start line, which is at the arc `line`."""
    place = _grid_place(rules, racers, k)
    arc = line - _grid_gap(rules, course, len(racers)) * place
    lane = CENTRE if len(racers) == 1 else INNER if place % 2 else OUTER
    blocker = nearby_object(course, objects, arc)
    if blocker >= 0:
        lane = free_lane(rules, objects[blocker])
    _place(course, waypoints, racers[k], arc, lane, command)
    if rules.jitter:
        jitter_start(rules, racers[k], k, command)


@device
def _grid_place(rules: Record, racers: np.ndarray, k: int) -> int:
    """Scrambled, since an episode's number also decides its track and direction."""
    turn = int(scramble(np.uint64(racers[k].episode)) >> np.uint64(40)) if rules.has_learner else 0
    return (k + turn) % len(racers)


@device
def _grid_gap(rules: Record, course: Record, cars: int) -> float:
    """The gap that was asked for, unless the grid would then not fit on the track."""
    return min(rules.grid_gap, max(course.length - SHORTEST_SPRINT, 0.0) / max(cars - 1, 1))


@device
def put_back(
    rules: Record, course: Record, waypoints: np.ndarray, racer: Record, objects: np.ndarray, command: Record
) -> None:
    """After an incident. A car that hit a moving one stays where it is, unless it is shown mercy."""
    crashed = racer.status == Status.CRASHED.value
    arc = racer.arc if crashed else racer.arc - racer.advance
    blocker = racer.hit if crashed else nearby_object(course, objects[: rules.obstacles], arc)
    if rules.mercy_after > 0:
        in_a_row = racer.mercy_count if blocker == racer.mercy_object else 0
        racer.mercy_object, racer.mercy_count = blocker, in_a_row + 1 if blocker >= 0 else 0

    if 0 < rules.mercy_after <= racer.mercy_count:
        racer.mercy_count = 0
        arc, lane = _clear_of(rules, course, objects, blocker, rules.reset_ahead)
    elif blocker >= 0 and not objects[blocker].is_bot:
        arc, lane = _clear_of(rules, course, objects, blocker, -rules.reset_behind)
    elif crashed:
        return
    else:
        inner_x, inner_y = lane_point(course, waypoints, arc, INNER)
        outer_x, outer_y = lane_point(course, waypoints, arc, OUTER)
        to_inner = math.hypot(inner_x - racer.nose_x, inner_y - racer.nose_y)
        lane = INNER if to_inner < math.hypot(outer_x - racer.nose_x, outer_y - racer.nose_y) else OUTER
    _place(course, waypoints, racer, arc, lane, command)


@device
def _clear_of(
    rules: Record, course: Record, objects: np.ndarray, blocker: int, offset: float
) -> tuple[float, float]:
    """The arc and lane at `offset` from an object, or from the next obstacle if one stands there."""
    offset = clip(offset, -LONGEST_JUMP * course.length, LONGEST_JUMP * course.length)
    for _ in range(rules.obstacles + 1):
        arc, lane, blocker = objects[blocker].arc + offset, free_lane(rules, objects[blocker]), -1
        for i in range(rules.obstacles):
            if (
                objects[i].lane == lane
                and abs(gap(course, arc, objects[i].arc)) < objects[i].half_length + LENGTH / 2
            ):
                blocker = i
        if blocker < 0:
            break
    return arc, lane


@device
def _place(
    course: Record, waypoints: np.ndarray, racer: Record, arc: float, lane: float, command: Record
) -> None:
    racer.search_arc = wrap(course, arc)
    command.mode, command.track, command.episode = Mode.PLACE.value, racer.course // 2, racer.episode
    command.x, command.y = lane_point(course, waypoints, arc, lane)
    command.yaw = heading_at(course, waypoints, arc)
