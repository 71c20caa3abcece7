"""From goals to the score of a sequence of actions."""

import math
from collections.abc import Mapping

import numpy as np

from racecar_rl.errors import InputError, did_you_mean
from racecar_rl.policy.gcg.design import Cue, Design, step_weights
from racecar_rl.settings.actions import ActionSpace, ContinuousActions
from racecar_rl.settings.goals import Goal

CRUISING_WEIGHT = 0.5
"""A quarter of a speed goal's own, so that the speed gives way to the lane."""


def with_cruising_speed(goals: Mapping[str, Goal], actions: ActionSpace) -> dict[str, Goal]:
    """A lane goal that comes with no pace is given the middle of the speed range, in place of progress.

    Progress pays for cutting corners, and holds the car at top speed, where it steers least exactly.
    """
    assert isinstance(actions, ContinuousActions)
    if "lane" not in goals or goals["lane"].weight == 0 or goals.keys() & {"speed", "progress"}:
        return dict(goals)
    return {**goals, "speed": Goal((actions.low[1] + actions.high[1]) / 2, CRUISING_WEIGHT)}


class Objective:
    """The weighted distance of each cue from its goal, negated. A speed goal takes the place of progress."""

    def __init__(self, cues: Mapping[str, Cue], goals: Mapping[str, Goal] | None = None) -> None:
        own = {name: cue.goal for name, cue in cues.items() if cue.goal is not None}
        aims = {name: Goal(math.inf if goal == "most" else goal) for name, goal in own.items()}
        for name in goals or ():
            if name not in cues:
                raise InputError(f"it predicts {', '.join(cues)}, and no {name}.{did_you_mean(name, cues)}")
            if name == "speed":
                aims.pop("progress", None)
        self._terms = [
            (name, target, cues[name].weight if weight is None else weight)
            for name, (target, weight) in {**aims, **(goals or {})}.items()
        ]

    def of_steps(self, cues: Mapping[str, np.ndarray]) -> np.ndarray:
        score = np.zeros_like(next(iter(cues.values())))
        for name, target, weight in self._terms:
            is_most = isinstance(target, float) and target == math.inf  # in labels, each window has its own
            score += weight * (cues[name] if is_most else -np.abs(cues[name] - target))
        return score

    def of_sequences(self, design: Design, cues: Mapping[str, np.ndarray], actions: np.ndarray) -> np.ndarray:
        """[batch], from cues [batch, step] and scaled actions [batch, step, 2]."""
        score = self.of_steps(cues) @ step_weights(design.weighting, design.horizon)
        return score - design.speed_weight * np.mean((actions[..., 1] - 1) ** 2, axis=1)
