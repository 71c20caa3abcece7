"""Draw the built-in tracks into worlds/. Run as `python -m tools.draw_tracks`.

A track is a polygon whose corners are rounded, each with its own radius, which leaves straights and arcs.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from racecar_rl.track.line import rounded

SPACING = 0.15
WIDE, NARROW = 1.07, 0.76


@dataclass(frozen=True)
class Plan:
    width: float
    start: tuple[float, float]
    corners: list[tuple[float, float, float]]
    """x, y and radius, in metres and in driving order."""
    finish: tuple[float, float] | None = None
    """Where an open track ends."""


PLANS = {
    "harbour": Plan(
        WIDE,
        (3.0, 0),
        [(7.7, 0, 1.15), (7.0, 4.7, 1.0), (4.2, 2.0, 1.0), (1.9, 4.0, 1.1), (-1.9, 0, 1.0)],
    ),
    "oval": Plan(WIDE, (3.0, 0), [(6.6, 0, 1.75), (6.6, 3.5, 1.75), (0, 3.5, 1.75), (0, 0, 1.75)]),
    "old_town": Plan(
        NARROW,
        (2.5, 0),
        [
            (7.6, 0, 0.9),
            (7.6, 2.2, 0.9),
            (5.6, 2.6, 0.9),
            (5.6, 5.2, 0.9),
            (3.7, 5.2, 0.9),
            (3.7, 1.9, 0.9),
            (1.8, 1.9, 0.9),
            (1.8, 4.2, 0.9),
            (-0.1, 4.2, 0.9),
            (-0.1, 0, 1.0),
        ],
    ),
    "lagoon": Plan(
        WIDE,
        (5.5, 0),
        [(0, 0, 1.5), (0, 6.2, 1.3), (3.0, 6.2, 1.3), (4.0, 3.0, 1.2), (8.8, 3.6, 1.4), (8.8, 0, 1.4)],
    ),
    "highlands": Plan(
        WIDE,
        (4.5, 0),
        [
            (14.5, 0, 1.5),
            (12.0, 4.5, 3.0),
            (13.2, 9.6, 1.4),
            (8.4, 9.0, 1.3),
            (9.0, 2.6, 1.2),
            (4.4, 2.9, 1.3),
            (3.6, 8.2, 1.6),
            (-1.8, 6.0, 2.0),
            (0.2, 0, 2.2),
        ],
    ),
    "sprint": Plan(
        WIDE, (0, 0), [(3.5, 0, 2.0), (5.5, 2.6, 1.4), (8.2, 0.2, 1.5), (10.5, 1.6, 2.0)], (13, 1.6)
    ),
}


def draw(plan: Plan) -> np.ndarray:
    """(N, 6): centre, inner border and outer border."""
    points = [complex(x, y) for x, y, *_ in (plan.start, *plan.corners, plan.finish or plan.start)]
    line = rounded(np.array(points), np.array(plan.corners)[:, 2])
    arcs = np.linspace(0, line.length, round(line.length / SPACING) + 1)
    return line.rows(arcs, plan.width, is_loop=plan.finish is None)


if __name__ == "__main__":
    for name, plan in PLANS.items():
        np.save(Path(__file__).parents[1] / "worlds" / f"{name}.npy", draw(plan))
