"""Aim at a point down the road, which cuts the corners, and be fast where the road ahead is straight.

racecar train --reward examples/look_ahead.py
"""

import math

import numpy as np

AIM_DISTANCE, BRAKING_DISTANCE = 0.8, 1.6  # metres
CORNER_SPEED, STRAIGHT_SPEED = 1.0, 2.0  # set these to the range of your action space
SHARP_BEND = 45  # degrees


class Road:
    """The centre line by distance. Waypoints are unevenly spaced, so counting them would not do."""

    def __init__(self, waypoints):
        self.x, self.y = np.transpose(waypoints).copy()
        self.distances = np.append(0, np.cumsum(np.hypot(np.diff(self.x), np.diff(self.y))))
        self.is_loop = waypoints[0] == waypoints[-1]

    def bearing(self, params, ahead):
        """Degrees to the left of the car's heading at which the point `ahead` metres down the road lies."""
        distance = params["projection_distance"] + ahead
        if self.is_loop:
            distance %= self.distances[-1]
        dx = np.interp(distance, self.distances, self.x) - params["x"]
        dy = np.interp(distance, self.distances, self.y) - params["y"]
        return math.remainder(math.degrees(math.atan2(dy, dx)) - params["heading"], 360)


# A copy of this file only ever sees one track, so the road is measured once for each direction.
roads = {}


def reward_function(params):
    if params["is_offtrack"]:
        return 0.001
    if params["is_reversed"] not in roads:
        roads[params["is_reversed"]] = Road(params["waypoints"])
    road = roads[params["is_reversed"]]

    wanted_steering = max(-30, min(30, road.bearing(params, AIM_DISTANCE)))
    aim = 1 - abs(params["steering_angle"] - wanted_steering) / 60

    bend = min(abs(road.bearing(params, BRAKING_DISTANCE)) / SHARP_BEND, 1)
    wanted_speed = STRAIGHT_SPEED + bend * (CORNER_SPEED - STRAIGHT_SPEED)
    pace = math.exp(-((params["speed"] - wanted_speed) ** 2))

    # A product, so that the car cannot give up on one aim and live on the other.
    return aim**2 * pace
