"""What a running car's step counts as: a lap, an incident, or nothing special."""

import numpy as np

from racecar_rl.kernels import Record, device
from racecar_rl.race.state import Phase
from racecar_rl.race.status import Status
from racecar_rl.sim.car import LENGTH, WIDTH, to_body, to_world
from racecar_rl.track.course import gap, locate

STILL_DISTANCE, STILL_STEPS = 0.0003, 15


@device
def classify(
    rules: Record,
    course: Record,
    waypoints: np.ndarray,
    world: Record,
    racers: np.ndarray,
    k: int,
    objects: np.ndarray,
) -> int:
    """The Status of car k. Where several hold, the first below wins."""
    racer = racers[k]
    racer.still_steps = racer.still_steps + 1 if racer.moved <= STILL_DISTANCE else 0
    racer.reverse_steps = racer.reverse_steps + 1 if racer.advance < 0 else 0
    if racer.progress >= 100 and racer.lap + 1 >= rules.laps:
        return Status.LAP_COMPLETE.value
    if _is_at_fault(rules, course, waypoints, world, racers, k, objects):
        return Status.CRASHED.value
    if racer.wheels_on == 0:
        return Status.OFF_TRACK.value
    if racer.still_steps >= STILL_STEPS:
        return Status.IMMOBILIZED.value
    if racer.steps >= rules.max_steps:
        return Status.TIME_UP.value
    if racer.reverse_steps >= rules.reverse_steps:
        return Status.REVERSED.value
    return Status.IN_PROGRESS.value


@device
def _is_at_fault(
    rules: Record,
    course: Record,
    waypoints: np.ndarray,
    world: Record,
    racers: np.ndarray,
    k: int,
    objects: np.ndarray,
) -> bool:
    """Whether car k has run into something. Of two moving cars, the one behind is at fault."""
    racer = racers[k]
    for i in range(len(objects)):
        thing = objects[i]
        if _touches(racer, thing, thing.half_length, thing.half_width):
            origin_arc = locate(course, waypoints, racer.arc, racer.x, racer.y)[0]
            if thing.is_bot and gap(course, origin_arc, thing.arc) < 0:
                world.bot_wait = max(world.bot_wait, rules.bot_penalty_steps)
            else:
                racer.hit = i
                return True
    for j in range(len(racers)):
        other = racers[j]
        is_ahead = j != k and other.phase == Phase.RUN.value and gap(course, racer.arc, other.arc) > 0
        if is_ahead and (
            _touches(racer, other, LENGTH / 2, WIDTH / 2) or _touches(other, racer, LENGTH / 2, WIDTH / 2)
        ):
            return True
    return False


@device
def _touches(car: Record, body: Record, half_length: float, half_width: float) -> bool:
    """Whether a corner of a car, or the middle of a bumper, is strictly inside a body's rectangle.

    Without the bumpers, a car exactly in line with another of its width would drive through it.
    """
    if (car.x - body.x) ** 2 + (car.y - body.y) ** 2 > (half_length + half_width + LENGTH) ** 2:
        return False
    for forward in (LENGTH / 2, -LENGTH / 2):
        for left in (WIDTH / 2, 0.0, -WIDTH / 2):
            x, y = to_world(car, forward, left)
            along, across = to_body(body, x, y)
            if abs(along) < half_length and abs(across) < half_width:
                return True
    return False
