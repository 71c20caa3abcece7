"""From goals to the score of a sequence of actions."""

import math
from collections.abc import Mapping

import numpy as np

from racecar_rl.errors import InputError, did_you_mean
from racecar_rl.policy.gcg.design import Cue, Design, step_weights
from racecar_rl.settings.goals import Goal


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
            score += weight * (cues[name] if target == math.inf else -np.abs(cues[name] - target))
        return score

    def of_sequences(self, design: Design, cues: Mapping[str, np.ndarray], actions: np.ndarray) -> np.ndarray:
        """[batch], from cues [batch, step] and scaled actions [batch, step, 2]."""
        score = self.of_steps(cues) @ step_weights(design.weighting, design.horizon)
        return score - design.speed_weight * np.mean((actions[..., 1] - 1) ** 2, axis=1)
