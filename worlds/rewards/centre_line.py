"""Three bands round the centre line."""

BANDS = ((0.1, 1.0), (0.25, 0.5), (0.5, 0.1))


def reward_function(params: dict) -> float:
    share = params["distance_from_center"] / params["track_width"]
    for edge, reward in BANDS:
        if share <= edge:
            return reward
    return 0.001
