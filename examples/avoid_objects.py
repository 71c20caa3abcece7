"""Keep to the road, and change lanes in time for the next obstacle or bot.

racecar train --reward examples/avoid_objects.py --race-type OBJECT_AVOIDANCE
"""

DANGER, SAFE = 0.5, 1.5  # metres along the track


def reward_function(params):
    if params["is_crashed"] or params["is_offtrack"]:
        return -10.0
    reward = 1.0 if params["all_wheels_on_track"] else 0.3

    # In a time trial the lists of objects are empty.
    if params["objects_distance"]:
        _, ahead = params["closest_objects"]
        # Both distances count from waypoint 0, so the gap must wrap round the lap.
        gap = (params["objects_distance"][ahead] - params["projection_distance"]) % params["track_length"]
        in_its_lane = params["objects_left_of_center"][ahead] == params["is_left_of_center"]
        # A car on the centre line is too wide to pass on either side.
        if in_its_lane or params["distance_from_center"] < 0.15 * params["track_width"]:
            reward *= max(0.0, min(1.0, (gap - DANGER) / (SAFE - DANGER)))
    return reward
