"""How much each action was used."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from racecar_rl.report.page.driving import Driving
from racecar_rl.settings.actions import ActionSpace, ContinuousActions, DiscreteActions

_ROUNDING = 0.01
"""Log lines give steering and speed to two decimals."""
_MOST_UNDECLARED = 60


class ActionUse(NamedTuple):
    space: ActionSpace
    controls: np.ndarray
    """[step, 2]: steering in degrees, and speed."""
    counts: np.ndarray | None
    """Of each discrete action."""
    declared: bool
    """Whether the space is the model's own, and not just what the trace holds."""

    @property
    def limits(self) -> np.ndarray:
        """[2, 2]: the lowest steering and speed, and the highest."""
        if isinstance(self.space, ContinuousActions):
            return np.array([self.space.low, self.space.high])
        return np.array([np.min(self.space.choices, axis=0), np.max(self.space.choices, axis=0)])


def action_use(driving: Driving, space: ActionSpace | None) -> ActionUse:
    """A space that the trace does not keep to is set aside."""
    rows = driving.rows[driving.driven]
    controls = np.column_stack([rows["steer"], rows["throttle"]])
    if isinstance(space, ContinuousActions):
        low, high = np.subtract(space.low, _ROUNDING), np.add(space.high, _ROUNDING)
        if ((low <= controls) & (controls <= high)).all():
            return ActionUse(space, controls, None, True)
    elif space is not None:
        choices = tuple(dict.fromkeys(space.choices))  # a trace's controls cannot tell twins apart
        distances, nearest = KDTree(choices).query(controls)
        if distances.max() <= _ROUNDING:
            return ActionUse(
                DiscreteActions(choices), controls, np.bincount(nearest, None, len(choices)), True
            )
    pairs, counts = np.unique(controls @ (1, 1j), return_counts=True)
    if len(pairs) <= _MOST_UNDECLARED:
        choices = tuple(zip(pairs.real.tolist(), pairs.imag.tolist(), strict=True))
        return ActionUse(DiscreteActions(choices), controls, counts, False)
    seen = ContinuousActions(tuple(controls.min(axis=0).tolist()), tuple(controls.max(axis=0).tolist()))
    return ActionUse(seen, controls, None, False)
