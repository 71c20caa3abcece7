"""A track from a seed.

It starts as a convex polygon with rounded corners. Features are then tried on its sides, and one is kept only
if the road stays drivable and clear of itself. So there is a valid track at every step.

Users name tracks by their seeds, so no change here may alter a seed's track. Draws come from Python's
`random()`, whose sequence is the same in every version, which NumPy's generators do not promise.
"""

import math
from collections.abc import Sequence
from random import Random
from typing import NamedTuple

import numpy as np

from racecar_rl.track.features import Feature, Site, alongside, chicane, elbow, hairpin
from racecar_rl.track.line import Line, rounded
from racecar_rl.track.track import Track

# In metres.
LENGTHS = 18.0, 125.0
WIDTHS = 0.58, 1.55
USUAL_WIDTHS = 0.61, 0.76, 1.07, 1.07, 1.07
MIN_GRASS = 0.08
MAX_SPAN = 25.0
"""Of the centre line, along each axis. A track's texture grows with the area of its field."""

_TURNING_ARC, _MIN_CHORD = 2.1, 0.6
"""For the car to get round, a stretch up to this long must end this share of its length from its start."""


class Style(NamedTuple):
    """What holds for the whole of a track."""

    max_length: float
    width: float
    clearance: float
    min_radius: float
    sharpness: float
    """The share of corners that have that radius."""


class Layout(NamedTuple):
    corners: np.ndarray
    """Anticlockwise. The lap starts on the side from the last to the first, which runs along +x."""
    radii: np.ndarray
    """As drawn. The line has tighter bends where these do not fit."""
    line: Line


def generate_track(seed: int) -> Track:
    random, layout = Random(seed), None
    while layout is None:
        style = _style(random)
        corners = _convex(random, style)
        layout = _drivable(corners, _radii(random, style, len(corners)), style)
    roomy = style._replace(max_length=0.93 * style.max_length)  # leaves some length for the details
    for _ in range(int(120 * random.random() ** 0.4)):
        layout = _with_feature(random, layout, roomy, (hairpin, hairpin, alongside, elbow)) or layout
    for _ in range(int(0.5 * style.max_length * random.random())):
        layout = _with_feature(random, layout, style, (chicane, chicane, elbow)) or layout
    arcs = _waypoints(random, style, layout.line)
    track = Track(f"random_{seed}", layout.line.rows(arcs, _widths(random, style, arcs)))
    return track.reversed() if random.random() < 0.5 else track


def _style(random: Random) -> Style:
    usual = USUAL_WIDTHS[_below(random, len(USUAL_WIDTHS))]
    width = usual if random.random() < 0.5 else random.uniform(*WIDTHS)
    grass = MIN_GRASS + 1.2 * random.random() ** 3
    kinked = width / 2 + 0.02  # the inner border of such a bend is all but a point
    return Style(
        max_length=_log_uniform(random, *LENGTHS),
        width=width,
        clearance=width + grass,
        min_radius=kinked if random.random() < 0.85 else random.uniform(kinked, 1.6),
        sharpness=random.uniform(0.0, 0.7),
    )


def _with_feature(random: Random, layout: Layout, style: Style, choices: Sequence[Feature]) -> Layout | None:
    """Longer sides are likelier to get it. The side that the lap starts on is left alone."""
    corners, radii, _ = layout
    ends = np.cumsum(np.abs(np.diff(corners)) ** 2)
    after = int(np.searchsorted(ends, random.uniform(0, ends[-1]))) + 1
    origin, side = corners[after - 1], corners[after] - corners[after - 1]
    direction = side / abs(side)
    site = Site(abs(side), (np.roll(corners, -after) - origin) / direction, style.clearance)
    if not (new := choices[_below(random, len(choices))](random, site)):
        return None
    corners = np.insert(corners, after, origin + direction * np.array(new))
    return _drivable(corners, np.insert(radii, after, _radii(random, style, len(new))), style)


def _convex(random: Random, style: Style) -> np.ndarray:
    count = 4 + _below(random, 3)
    angles = 2 * np.pi / count * np.array([k + random.uniform(-0.3, 0.3) for k in range(count)])
    angles += random.uniform(0, np.pi)
    corners = np.cos(angles) + 1j * random.uniform(0.3, 0.9) * np.sin(angles)
    perimeter = max(style.max_length * random.uniform(0.4, 0.75), random.uniform(15.0, 18.0))
    corners *= perimeter / np.abs(corners - np.roll(corners, 1)).sum()
    return corners * np.exp(-1j * np.angle(corners[0] - corners[-1]))


def _radii(random: Random, style: Style, count: int) -> np.ndarray:
    tightest = style.min_radius
    return np.array(
        [
            tightest if random.random() < style.sharpness else _log_uniform(random, tightest, 5.0)
            for _ in range(count)
        ]
    )


def _drivable(corners: np.ndarray, radii: np.ndarray, style: Style) -> Layout | None:
    """The rounded polygon, from the origin, if it makes a track. Bends that would overlap are tightened."""
    sides = corners - np.roll(corners, 1)  # each leads to its corner
    slopes = np.tan(np.abs(np.angle(np.roll(sides, -1) / sides)) / 2)
    tightest = np.maximum(style.min_radius, 0.3 * radii)
    least, extra = tightest * slopes, (radii - tightest) * slopes
    room = np.abs(sides) - least - np.roll(least, 1)
    room[0] -= 2.0  # the straight that a lap starts on
    if room.min() < 0 or max(np.ptp(corners.real), np.ptp(corners.imag)) > MAX_SPAN:
        return None
    shares = np.minimum(room / np.maximum(extra + np.roll(extra, 1), 1e-12), 1)
    fitted = tightest + (radii - tightest) * np.minimum(shares, np.roll(shares, -1))
    start = (corners[-1] + fitted[-1] * slopes[-1] + corners[0] - fitted[0] * slopes[0]) / 2
    line = rounded(np.concatenate([[0], corners - start, [0]]), fitted)
    fits = line.length <= style.max_length and _is_clear(line, style.clearance)
    return Layout(corners, radii, line) if fits else None


def _is_clear(line: Line, clearance: float) -> bool:
    """Whether each point is far enough from every other, given how much road lies between them."""
    count = math.ceil(line.length / 0.25)
    arcs = np.arange(count) * line.length / count
    points, _ = line.at(arcs)
    between = arcs[: count // 2 + 1]
    needed = np.minimum(_MIN_CHORD * between, np.where(between < _TURNING_ARC, np.inf, clearance))
    onward = np.lib.stride_tricks.sliding_window_view(np.tile(points, 2), len(between))[:count]
    return bool((np.abs(onward - points[:, None]) >= needed).all())


def _waypoints(random: Random, style: Style, line: Line) -> np.ndarray:
    """Their distances along the line. They are evenly spaced, but closer where a bend would be cut short."""
    spacing = _log_uniform(random, 0.04, 1.2) if random.random() < 0.5 else random.uniform(0.15, 0.3)
    kink = math.radians(random.uniform(30, 90)) * min(style.width, 1)
    counts = np.cumsum([0, *np.maximum(line.lengths / spacing, np.abs(line.turns) / kink)])
    return np.interp(
        np.linspace(0, counts[-1], math.ceil(counts[-1]) + 1), counts, np.cumsum([0, *line.lengths])
    )


def _widths(random: Random, style: Style, arcs: np.ndarray) -> np.ndarray:
    """On some tracks, the road narrows and widens again every few metres."""
    narrowest = max(style.width * min(random.uniform(0.68, 1.6), 1), WIDTHS[0])
    waves = max(round(arcs[-1] / random.uniform(5, 20)), 1)
    phases = 2 * np.pi * (waves * arcs / arcs[-1] + random.random())
    return narrowest + (style.width - narrowest) * (1 + np.cos(phases)) / 2


def _below(random: Random, count: int) -> int:
    return int(count * random.random())


def _log_uniform(random: Random, low: float, high: float) -> float:
    return low * math.pow(high / low, random.random())
