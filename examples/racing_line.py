"""Follow a racing line at its speeds. This is the usual shape of a fast racer's reward.

racecar train --track oval --reward examples/racing_line.py

Each row of LINE is a point's x and y, and the speed to drive there. These are for the track `oval`.
"""

import math

# fmt: off
LINE = [
    [3.08, 0.45, 2.0], [3.37, 0.45, 2.0], [3.67, 0.45, 2.0], [3.96, 0.46, 2.0], [4.41, 0.48, 2.0],
    [4.70, 0.50, 2.0], [4.99, 0.55, 2.0], [5.26, 0.66, 2.0], [5.61, 0.92, 2.0], [5.79, 1.16, 2.0],
    [5.92, 1.42, 1.7], [5.97, 1.71, 1.1], [5.89, 2.14, 1.9], [5.75, 2.40, 2.0], [5.56, 2.63, 2.0],
    [5.33, 2.81, 2.0], [4.92, 2.97, 2.0], [4.63, 3.00, 2.0], [4.33, 3.02, 2.0], [4.04, 3.03, 2.0],
    [3.59, 3.04, 2.0], [3.30, 3.05, 2.0], [3.00, 3.04, 2.0], [2.71, 3.04, 2.0], [2.27, 3.02, 2.0],
    [1.97, 3.01, 2.0], [1.68, 2.97, 2.0], [1.40, 2.88, 2.0], [1.04, 2.63, 2.0], [0.85, 2.41, 2.0],
    [0.71, 2.15, 2.0], [0.63, 1.86, 1.0], [0.68, 1.43, 1.9], [0.81, 1.16, 2.0], [0.99, 0.93, 2.0],
    [1.21, 0.74, 2.0], [1.61, 0.55, 2.0], [1.90, 0.51, 2.0], [2.20, 0.49, 2.0], [2.49, 0.47, 2.0],
]
# fmt: on


def distance(a, b):
    return math.hypot(a[0] - b[0], a[1] - b[1])


class Follower:
    def __init__(self):
        self.last_progress = 0.0

    def reward(self, params):
        car = [params["x"], params["y"]]
        distances = [distance(point, car) for point in LINE]
        nearest = distances.index(min(distances))
        here, ahead = LINE[nearest], LINE[(nearest + 1) % len(LINE)]

        direction = math.atan2(ahead[1] - here[1], ahead[0] - here[0])
        aside = (car[1] - here[1]) * math.cos(direction) - (car[0] - here[0]) * math.sin(direction)
        closeness = max(0.0, 1 - abs(aside) / (params["track_width"] / 2))
        pace = math.exp(-((params["speed"] - here[2]) ** 2))

        gained = max(0.0, params["progress"] - self.last_progress)
        self.last_progress = params["progress"]
        return 0.001 if params["is_offtrack"] else closeness + pace + gained


follower = Follower()


def reward_function(params):
    return follower.reward(params)
