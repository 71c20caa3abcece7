"""Be fast where the road ahead is straight, and slow down before a bend.

racecar train --reward examples/slow_for_bends.py
"""

import math

LOOK_AHEAD = 6  # waypoints
SHARP_BEND = 50  # degrees
BEND_SPEED, STRAIGHT_SPEED = 1.0, 2.0  # set these to your slowest and fastest actions


def direction(waypoints, number):
    """Where the road points at a waypoint, in degrees. After the last waypoint comes the first."""
    x1, y1 = waypoints[number % len(waypoints)]
    x2, y2 = waypoints[(number + 2) % len(waypoints)]
    return math.degrees(math.atan2(y2 - y1, x2 - x1))


def reward_function(params):
    if not params["all_wheels_on_track"]:
        return 0.001
    waypoints, here = params["waypoints"], params["closest_waypoints"][0]

    # How far the road turns between here and there: 0 on a straight, 1 before a sharp bend.
    turn = direction(waypoints, here + LOOK_AHEAD) - direction(waypoints, here)
    bend = min(abs((turn + 180) % 360 - 180) / SHARP_BEND, 1)

    wanted_speed = STRAIGHT_SPEED + bend * (BEND_SPEED - STRAIGHT_SPEED)
    return math.exp(-((params["speed"] - wanted_speed) ** 2))
