"""Cover ground quickly, without sawing at the wheel.

racecar train --reward examples/fast_progress.py
"""

STEPS_PER_SECOND = 15
STEERING_COST = 0.3  # the share of the reward that full lock gives up
INCIDENT_COST = 10.0

# Each car has its own copy of this file, so a global can remember that car's last step.
last = {"steps": float("inf"), "progress": 0.0}


def reward_function(params):
    # Globals outlive an episode. A new one shows as a step count that has not risen.
    is_new_episode = params["steps"] <= last["steps"]
    gained = 0.0 if is_new_episode else params["progress"] - last["progress"]
    last.update(steps=params["steps"], progress=params["progress"])

    if params["is_offtrack"] or params["is_crashed"]:
        return -INCIDENT_COST
    # params["speed"] is only what was asked for. This is the real speed along the track, in m/s.
    pace = gained / 100 * params["track_length"] * STEPS_PER_SECOND
    return pace * (1 - STEERING_COST * abs(params["steering_angle"]) / 30)
