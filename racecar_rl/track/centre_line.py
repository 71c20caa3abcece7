"""Makes a track from a centre line and its widths."""

import numpy as np
import shapely
from scipy.spatial import KDTree

from racecar_rl.errors import InputError
from racecar_rl.track.load import MAX_FIELD_SIDE, MAX_WIDTH, MIN_WIDTH, ROUNDING, checked_track
from racecar_rl.track.tables import MAX_WAYPOINTS, Points
from racecar_rl.track.track import FIELD_MARGIN, Track

LONGEST_STEP = 0.3
"""Metres between waypoints. Longer steps are divided."""
_SHARPEST_DEG = 120


def track_from(
    name: str, given: Points, source: str, width: float | None, scale: float
) -> tuple[Track, list[str]]:
    """With the places where a border folded over itself, and was mended. `width` is not scaled."""
    points, widths = scale * given.points @ (1, 1j), scale * given.widths
    if width is None and not widths.size:
        raise InputError(f"{source} has only x and y. Give the road's --width in metres.")
    kept = np.flatnonzero(np.append(True, np.abs(np.diff(points)) >= ROUNDING))
    kept = kept[:-1] if (is_closed := abs(points[kept[-1]] - points[0]) < ROUNDING) else kept
    points, widths, places = points[kept], widths[kept], np.array(given.places)[kept]
    if len(points) < 3:
        raise InputError(f"{source}: a centre line needs at least three different points.")
    halves = np.full(len(points), width / 2) if width else widths.sum(axis=1) / 2
    _check_size(points, halves, places, source)
    is_loop = is_closed or abs(points[-1] - points[0]) <= max(
        1.5 * np.abs(np.diff(points)).max(), 2 * halves[0]
    )
    turns = np.abs(np.angle(np.divide(*_steps(points, is_loop)), deg=True))
    if turns.max() > _SHARPEST_DEG:
        raise InputError(
            f"{source}, {places[turns.argmax()]}: the line turns back on itself. Is a row out of order?"
        )
    if widths.shape[1] == 2 and not width:  # our centre line is midway between the borders
        points = points + _lefts(points, is_loop) * (widths[:, 1] - widths[:, 0]) / 2

    steps = np.abs(_steps(points, is_loop)[1])
    counts = np.ceil(steps / LONGEST_STEP).astype(int)
    counts[-1] = counts[-1] if is_loop else 1
    if counts.sum() >= MAX_WAYPOINTS:
        raise InputError(
            f"{source} would have {counts.sum():,} waypoints, and the limit is {MAX_WAYPOINTS:,}."
        )
    between = np.concatenate([k + np.arange(count) / count for k, count in enumerate(counts)])
    points, halves = (np.interp(between, np.arange(len(x)), x, period=len(x)) for x in (points, halves))
    places, lefts = places[between.astype(int)], _lefts(points, is_loop)
    _refuse_overlap(points, halves, places, is_loop, source)
    (left, left_folds), (right, right_folds) = (
        _border(points, side * lefts * halves, is_loop) for side in (1, -1)
    )
    is_clockwise = is_loop and not shapely.LinearRing(_pairs(points)).is_ccw
    rows = np.hstack([_pairs(x) for x in ((points, right, left) if is_clockwise else (points, left, right))])
    track = checked_track(name, np.vstack([rows, rows[:1]]) if is_loop else rows)
    folds = left_folds | right_folds
    return track, list(dict.fromkeys(places[folds & ~np.roll(folds, 1)].tolist()))


def _check_size(points: np.ndarray, halves: np.ndarray, places: np.ndarray, source: str) -> None:
    side = max(np.ptp(points.real), np.ptp(points.imag)) + 2 * halves.max() + 2 * FIELD_MARGIN
    if side > MAX_FIELD_SIDE:
        raise InputError(
            f"{source} is {side:,.0f} m across, and the limit is {MAX_FIELD_SIDE:g} m. Give a --scale."
        )
    if not (fits := (2 * halves >= MIN_WIDTH) & (2 * halves <= MAX_WIDTH)).all():
        raise InputError(
            f"{source}, {places[fits.argmin()]}: the road is {2 * halves[fits.argmin()]:.2f} m wide, "
            f"not {MIN_WIDTH:g} to {MAX_WIDTH:g} m."
        )


def _steps(points: np.ndarray, is_loop: bool) -> tuple[np.ndarray, np.ndarray]:
    """To each point, and from it."""
    steps = np.diff(points)
    closing = points[0] - points[-1]
    return np.append(closing if is_loop else steps[0], steps), np.append(
        steps, closing if is_loop else steps[-1]
    )


def _lefts(points: np.ndarray, is_loop: bool) -> np.ndarray:
    ahead = sum(step / np.abs(step) for step in _steps(points, is_loop))
    return 1j * ahead / np.abs(ahead)


def _refuse_overlap(
    points: np.ndarray, halves: np.ndarray, places: np.ndarray, is_loop: bool, source: str
) -> None:
    """Where two stretches of road, which are not the two sides of one bend, lie on each other."""
    arcs = np.cumsum(np.abs(_steps(points, is_loop)[0]))
    first, second = KDTree(_pairs(points)).query_pairs(2 * halves.max(), output_type="ndarray").T
    apart, width = arcs[second] - arcs[first], halves[first] + halves[second]
    apart = np.minimum(apart, arcs[-1] - apart) if is_loop else apart
    depth = (width - np.abs(points[first] - points[second])) * (apart > 3 * width)
    if depth.max(initial=0) > ROUNDING:
        worst = depth.argmax()
        raise InputError(
            f"{source}: the road at {places[first[worst]]} runs into the road at {places[second[worst]]}. "
            "Give a smaller --width or a larger --scale."
        )


def _border(points: np.ndarray, offsets: np.ndarray, is_loop: bool) -> tuple[np.ndarray, np.ndarray]:
    """Inside a tight bend, the points that would lie on the road move to its corner."""
    line = (shapely.LinearRing if is_loop else shapely.LineString)(_pairs(points))
    border = points + offsets
    clearance = shapely.distance(line, shapely.points(_pairs(border)))
    folded = clearance < 0.97 * np.abs(offsets)
    if folded.any() and not folded.all():
        sound, period = np.flatnonzero(~folded), len(points) if is_loop else None
        border = np.interp(np.arange(len(points)), sound, border[sound], period=period)
    return border, folded


def _pairs(points: np.ndarray) -> np.ndarray:
    return np.column_stack([points.real, points.imag])
