"""Give every obstacle, bot and racer a wide berth, and hurry only where that is safe.

racecar train --reward examples/pass_safely.py --race-type OBJECT_AVOIDANCE
"""

STEPS_PER_SECOND = 15
BEHIND, AHEAD = 0.7, 1.5  # metres along the track, within which an object counts
TOO_CLOSE, CLEAR = 0.15, 0.45  # metres across it, between the car's line and the object's
MARGIN, VERGE = 0.1, 0.15  # metres inside and outside the edge, between which its cost grows

last = {"steps": float("inf"), "progress": 0.0}


def share(value):
    return max(0.0, min(1.0, value))


def reward_function(params):
    is_new_episode = params["steps"] <= last["steps"]
    gained = 0.0 if is_new_episode else params["progress"] - last["progress"]
    last["steps"] = params["steps"]
    last["progress"] = params["progress"]
    if params["is_offtrack"] or params["is_crashed"]:
        return -25.0

    pace = gained / 100 * params["track_length"] * STEPS_PER_SECOND
    reward = 1.0 + 0.3 * pace

    # An incident comes too late to learn from quickly. These costs begin while there is time to steer.
    over_the_edge = params["distance_from_center"] - params["track_width"] / 2
    reward -= 3.0 * share((over_the_edge + MARGIN) / (VERGE + MARGIN)) ** 2
    for k in range(len(params["objects_distance"])):
        gap = params["objects_distance"][k] - params["projection_distance"]
        gap = (gap + BEHIND) % params["track_length"] - BEHIND
        side = 1 if params["objects_left_of_center"][k] == params["is_left_of_center"] else -1
        apart = params["objects_distance_from_center"][k] - side * params["distance_from_center"]
        reward -= 3.0 * share((CLEAR - apart) / (CLEAR - TOO_CLOSE)) * share(AHEAD - gap)
    return reward
