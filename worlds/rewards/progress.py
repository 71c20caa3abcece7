"""Speed along the centre line in m/s, less costs for wheels off the road and for an incident.

DeepRacer does not say how many wheels are on the road, so the distance from the centre stands in for that.
"""

STEPS_PER_SECOND = 15
last = {"steps": 0, "progress": 0.0}


def reward_function(params: dict) -> float:
    gain = params["progress"] - last["progress"] if params["steps"] == last["steps"] + 1 else 0.0
    last.update(steps=params["steps"], progress=params["progress"])
    reward = gain / 100 * params["track_length"] * STEPS_PER_SECOND

    beyond_the_edge = params["distance_from_center"] - params["track_width"] / 2
    if not params["all_wheels_on_track"]:
        reward -= 3.0 if beyond_the_edge > 0.04 else 1.5
    if params["is_offtrack"] or params["is_crashed"]:
        reward -= 10.0
    return float(reward)
