"""Where a car is on its course, and how far it has come."""

import math

import numpy as np

from racecar_rl.kernels import Record, device, kernel
from racecar_rl.race.state import Phase
from racecar_rl.sim.car import NOSE, WHEELS, to_world
from racecar_rl.track.course import gap, locate, on_road, segment_at, window


@device
def follow(course: Record, waypoints: np.ndarray, racer: Record, state: Record) -> None:
    """Take in a car's new CAR_STATE.

    Progress is the signed sum of small moves along the centre line, so backing over the line earns nothing.
    """
    racer.moved = math.hypot(state.x - racer.x, state.y - racer.y)
    racer.x, racer.y, racer.yaw = state.x, state.y, state.yaw
    racer.measured_speed = state.speed
    racer.measured_steering = state.steering
    racer.yaw_rate = state.yaw_rate
    racer.nose_x, racer.nose_y = to_world(state, NOSE, 0.0)
    if racer.phase == Phase.PARK.value:
        return
    if racer.lap_done:
        racer.lap, racer.travelled, racer.lap_done = racer.lap + 1, racer.travelled - racer.lap_length, False
        if not course.is_loop:  # it has been put back on the grid
            racer.arc, racer.travelled = racer.search_arc, racer.search_arc + racer.lap_length - course.length

    arc, racer.off_centre = locate(course, waypoints, racer.search_arc, racer.nose_x, racer.nose_y)
    racer.advance = gap(course, racer.arc, arc)
    racer.arc = racer.search_arc = arc
    racer.travelled += racer.advance
    at_the_end = not course.is_loop and arc >= course.length
    racer.progress = 100.0 if at_the_end else min(100 * racer.travelled / racer.lap_length, 100.0)

    behind = segment_at(course, waypoints, arc)
    a, b = waypoints[course.first + behind], waypoints[course.first + behind + 1]
    to_a = math.hypot(a.x - racer.nose_x, a.y - racer.nose_y)
    to_b = math.hypot(b.x - racer.nose_x, b.y - racer.nose_y)
    racer.closest_waypoint = behind if to_a <= to_b else behind + 1

    first, count = window(course, waypoints, arc)
    racer.wheels_on = 0
    for forward, left in WHEELS:
        x, y = to_world(state, forward, left)
        racer.wheels_on += on_road(course, waypoints, first, count, x, y)


@kernel
def follow_all(
    table: np.ndarray, waypoints: np.ndarray, worlds: np.ndarray, racers: np.ndarray, state: np.ndarray
) -> None:
    for w in range(len(worlds)):
        follow_world(w, table, waypoints, worlds, racers, state)


@device
def follow_world(
    w: int,
    table: np.ndarray,
    waypoints: np.ndarray,
    worlds: np.ndarray,
    racers: np.ndarray,
    state: np.ndarray,
) -> None:
    if worlds[w].playing:
        for k in range(racers.shape[1]):
            follow(table[worlds[w].course], waypoints, racers[w, k], state[w, k])
