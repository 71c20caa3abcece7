"""What a car crashed into. A trace says only where it crashed, so the run's settings tell the rest."""

from collections import Counter

import numpy as np

from racecar_rl.race.status import Status
from racecar_rl.report.page.circuit import Circuit
from racecar_rl.report.page.driving import Driving
from racecar_rl.settings.objects import ObjectOptions

_REACH = 0.8
"""Metres along the track, from a box's middle to the nose of a car that touches it."""


def commonest_cause(
    driving: Driving, incidents: np.ndarray, circuit: Circuit, objects: ObjectOptions
) -> tuple[str, int]:
    """What most of the crashes among those rows were into, and how many. The count is 0 without a crash."""
    crashes = incidents[driving.rows["episode_status"][incidents] == Status.CRASHED]
    if not len(crashes):
        return "", 0
    if driving.episodes["raced"].any():  # a race has objects of its own
        objects = ObjectOptions()
    arcs = circuit.locate(driving.points[crashes])[0]
    return Counter(_cause(arc, circuit, objects) for arc in arcs).most_common(1)[0]


def _cause(arc: float, circuit: Circuit, objects: ObjectOptions) -> str:
    box, boxes = ("parked car", "parked cars") if objects.parked_cars else ("box", "boxes")
    length = circuit.track.length
    near = [
        (fraction, lane)
        for fraction, lane in objects.obstacle_positions
        if abs((fraction * length - arc + length / 2) % length - length / 2) <= _REACH
    ]
    if near:
        places = " and ".join(dict.fromkeys(f"{100 * fraction:g} %" for fraction, _ in sorted(near)))
        if len(near) > 1:
            return f"the {boxes} at {places} of the lap"
        return f"the {box} at {places} of the lap, in the {'outer' if near[0][1] == -1 else 'inner'} lane"
    kinds = []
    if objects.obstacles and not objects.obstacle_positions:
        kinds.append(f"a {box}")
    if objects.bots:
        kinds.append("a bot car")
    return " or ".join(kinds) or "an obstacle or another car"
