"""Options for the learners that drive by searching for a sequence of actions."""

from typing import Literal

from racecar_rl.settings.option import Options, option


class PlanningOptions(Options):
    """Planning."""

    planner: Literal["cem", "shooting"] = option(
        "cem", "How to search: the cross-entropy method, or one round of random shooting."
    )
    horizon: int = option(15, "The steps in a planned sequence.", ge=1, le=256)
    knots: int = option(5, "How many actions are drawn for a sequence.", ge=1, le=256)
    candidates: int = option(64, "The sequences tried in each round.", ge=2, le=8192)
    rounds: int = option(2, "CEM's rounds for each decision.", ge=1, le=100)
