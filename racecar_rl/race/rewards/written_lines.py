"""The racing lines that are written out in a reward file."""

import ast
from collections.abc import Iterator

import numpy as np
import shapely

from racecar_rl.track.outline import paved_area
from racecar_rl.track.track import Track

_FEWEST_POINTS, _LONGEST_STEP, _SHORTEST_LINE = 15, 3.0, 5.0
"""Which tell a line from a table of actions or of speeds."""
_OVERHANG = 0.25


def written_lines(source: str) -> Iterator[tuple[int, np.ndarray]]:
    """Each one's line number, and its x and y."""
    for node in ast.walk(ast.parse(source)):
        if not isinstance(node, ast.List | ast.Tuple) or len(node.elts) < _FEWEST_POINTS:
            continue
        try:
            points = np.array(ast.literal_eval(node), float)[:, :2]
            steps = np.hypot(*np.diff(points, axis=0).T)
        except (ValueError, TypeError, IndexError, OverflowError):
            continue
        ways = np.sign(np.diff(points, axis=0))
        is_curve = ((ways > 0).any(axis=0) & (ways < 0).any(axis=0)).all()
        if points.ndim == 2 and is_curve and steps.max() < _LONGEST_STEP and steps.sum() > _SHORTEST_LINE:
            yield node.lineno, points


def share_on(track: Track, points: np.ndarray) -> float:
    return float(np.mean(shapely.distance(paved_area(track), shapely.points(points)) < _OVERHANG))
