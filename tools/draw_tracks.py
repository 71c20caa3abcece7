"""Draw the built-in tracks into worlds/. Run as `python tools/draw_tracks.py`.

A track is a polygon whose corners are rounded, each with its own radius, which leaves straights and arcs.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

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


def pieces(plan: Plan) -> tuple[float, np.ndarray, np.ndarray]:
    """The first heading, then the length and the turn of each straight and arc."""
    corners = np.array(plan.corners)
    sides = np.diff([plan.start, *corners[:, :2], plan.finish or plan.start], axis=0)
    headings = np.unwrap(np.arctan2(sides[:, 1], sides[:, 0]))
    bends, radii = np.diff(headings), corners[:, 2]
    cuts = np.pad(radii * np.tan(np.abs(bends) / 2), 1)
    straights = np.hypot(*sides.T) - cuts[:-1] - cuts[1:]
    if straights.min() < -1e-9:
        raise ValueError(f"The bends at the ends of side {straights.argmin()} overlap.")
    lengths, turns = np.zeros((2, 2 * len(bends) + 1))
    lengths[::2], lengths[1::2], turns[1::2] = straights.clip(0), radii * np.abs(bends), bends
    return headings[0], lengths, turns


def draw(plan: Plan) -> np.ndarray:
    """(N, 6): centre, inner border and outer border."""
    first_heading, lengths, turns = pieces(plan)
    arcs = np.linspace(0, lengths.sum(), round(lengths.sum() / SPACING) + 1)
    # [waypoint, piece]: how much of each piece lies behind each waypoint
    driven = np.clip(arcs[:, None] - (np.cumsum(lengths) - lengths), 0, lengths)
    turned = driven * turns / np.maximum(lengths, 1e-12)
    entries = first_heading + np.cumsum(turns) - turns
    chords = driven * np.sinc(turned / (2 * np.pi)) * np.exp(1j * (entries + turned / 2))
    centre = complex(*plan.start) + chords.sum(axis=1)

    inward = -1j if turns.sum() < -np.pi else 1j
    across = inward * np.exp(1j * (first_heading + turned.sum(axis=1))) * plan.width / 2
    rows = np.column_stack([centre, centre + across, centre - across]).view(np.float64).round(6) + 0.0
    if plan.finish is None:
        rows[-1] = rows[0]
    return rows


if __name__ == "__main__":
    for name, plan in PLANS.items():
        np.save(Path(__file__).parents[1] / "worlds" / f"{name}.npy", draw(plan))
