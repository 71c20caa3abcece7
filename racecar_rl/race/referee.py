"""The penalty state machine: prepare, run, pause after an incident, and park when done.

As in DeepRacer, a step pairs the new action with the pose from before it acts. So a step's outcome is known
before the simulator moves, and one command to the simulator either drives a car or puts it somewhere else.
"""

import math

import numpy as np

from racecar_rl.kernels import Record, clip, device, kernel
from racecar_rl.race.incidents import classify
from racecar_rl.race.jitter import jitter_timing
from racecar_rl.race.objects import drive_bots
from racecar_rl.race.placement import begin_episode, put_back, put_on_grid
from racecar_rl.race.state import Phase, Race
from racecar_rl.race.status import Status
from racecar_rl.sim.car import MAX_SPEED, MIN_SPEED
from racecar_rl.sim.interface import Mode
from racecar_rl.track.course import Courses


@kernel
def judge_all(courses: Courses, race: Race, restart: bool) -> None:
    for w in range(len(race.worlds)):
        judge_world(w, courses, race, restart)


@device
def judge_world(w: int, courses: Courses, race: Race, restart: bool) -> None:
    """Judge a step into `rows`, and write the simulator's next `commands` and object `poses`.

    With `restart`, judge nothing, and start the world's episode instead.
    """
    rules, world, waypoints, starting = race.rules[0], race.worlds[w], courses.waypoints, restart
    racers, objects, commands = race.racers[w], race.objects[w], race.commands[w]
    for k in range(len(racers)):
        racer = racers[k]
        racer.status, racer.driven, racer.last, racer.hit = Status.IDLE.value, False, False, -1
        racer.done = racer.done and world.playing
        commands[k].mode = Mode.HOLD.value if world.playing else Mode.OFF.value
    if world.playing and not restart:
        course = courses.table[world.course]
        starting = _judge(rules, course, waypoints, race.parking, world, racers, objects, commands)
        drive_bots(rules, course, waypoints, world, objects)
        world.episode += len(race.worlds) if starting else 0
    for k in range(len(racers)):
        race.rows[w, k] = racers[k]
    if starting:
        begin_episode(rules, courses.table, waypoints, world, racers, objects, commands)
    for i in range(len(objects)):
        pose = race.poses[w, i]
        pose.x, pose.y, pose.yaw = objects[i].x, objects[i].y, objects[i].yaw


@device
def _judge(
    rules: Record,
    course: Record,
    waypoints: np.ndarray,
    parking: np.ndarray,
    world: Record,
    racers: np.ndarray,
    objects: np.ndarray,
    commands: np.ndarray,
) -> bool:
    """Judge one world's step, and say whether it ends the episode."""
    world.clock += 1
    # Every status is settled before any phase changes, so the order of the cars cannot matter.
    for k in range(len(racers)):
        racer = racers[k]
        racer.steps, racer.clock = racer.steps + 1, world.clock
        racer.driven = racer.phase == Phase.RUN.value
        if racer.driven:
            racer.status = classify(rules, course, waypoints, world, racers, k, objects)
            racer.lap_done = racer.progress >= 100
        else:
            racer.still_steps = racer.reverse_steps = 0

    finished = 0
    for k in range(len(racers)):
        racer, command = racers[k], commands[k]
        if racer.driven:
            steering, speed = command.steering, command.speed
            _run(rules, course, waypoints, racer, k, objects, command)
            if rules.jitter and command.mode == Mode.DRIVE.value and racer.moved > 0:
                jitter_timing(rules, racer, k, steering, speed, command)
        else:
            _wait(racer)
        if racer.lap_done and not racer.done and not course.is_loop:  # no road leads back to the start
            line = course.length - racer.lap_length
            put_on_grid(rules, course, waypoints, line, racers, k, objects, command)
        if racer.done and racer.driven and rules.wait_for_all:
            spot = parking[world.parked]
            racer.phase, world.parked = Phase.PARK.value, world.parked + 1
            command.mode, command.track = Mode.PLACE.value, racer.course // 2
            command.x, command.y, command.yaw = spot.x, spot.y, spot.yaw
        finished += racer.done

    over = finished == len(racers) if rules.wait_for_all else finished > 0
    over = over or (rules.has_learner and racers[0].done)
    if over:
        for k in range(len(racers)):
            racers[k].done = racers[k].last = True
    return over


@device
def _run(
    rules: Record,
    course: Record,
    waypoints: np.ndarray,
    racer: Record,
    k: int,
    objects: np.ndarray,
    command: Record,
) -> None:
    status = racer.status
    is_out = racer.resets >= rules.resets and not (rules.has_learner and k > 0)
    if status == Status.IN_PROGRESS.value:
        command.mode = Mode.DRIVE.value
        command.steering = math.radians(racer.steering_deg)
        command.speed = clip(racer.speed, MIN_SPEED, MAX_SPEED)
    elif status == Status.LAP_COMPLETE.value or is_out or racer.steps >= rules.max_steps:
        racer.done = True  # the steps, not TIME_UP: a car that does nothing but crash runs out of time too
    else:
        racer.resets, racer.phase = racer.resets + 1, Phase.PAUSE.value
        if status != Status.IMMOBILIZED.value:
            racer.pause_steps = (
                rules.collision_steps if status == Status.CRASHED.value else rules.off_track_steps
            )
        put_back(rules, course, waypoints, racer, objects, command)


@device
def _wait(racer: Record) -> None:
    if racer.phase == Phase.PARK.value:
        racer.status, racer.lap_done = Status.PARK.value, False
        return
    racer.status = Status.PREPARE.value if racer.phase == Phase.PREPARE.value else Status.PAUSE.value
    racer.pause_steps = max(racer.pause_steps - 1, 0)
    if racer.pause_steps == 0:
        racer.phase = Phase.RUN.value
