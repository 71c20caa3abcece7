"""The straight pieces of a course's lines, and the chords that can stand in for several of them."""

import numpy as np

from racecar_rl.kernels import Record, clip, device
from racecar_rl.track.track import Track

_CHORD_LENGTH, _MOST_SEGMENTS = 0.25, 64


def chords_of(track: Track) -> np.ndarray:
    """[waypoint, 2]: how many segments a chord from it spans, and how far any line strays from its chord."""
    starts, points = np.arange(len(track.rows)), track.rows[:, 0::2] + 1j * track.rows[:, 1::2]
    ends = np.searchsorted(track.arc, track.arc + _CHORD_LENGTH, "right") - 1
    ends = np.minimum(ends, starts + _MOST_SEGMENTS)
    chords, slack = points[ends] - points, np.zeros(len(points))
    for passed in range(1, (ends - starts).max()):
        offsets = points[np.minimum(starts + passed, ends)] - points
        along = (offsets * chords.conj()).real / np.maximum(np.abs(chords) ** 2, 1e-18)
        slack = np.maximum(slack, np.abs(offsets - along.clip(0, 1) * chords).max(axis=1))
    return np.column_stack([np.maximum(ends - starts, 1), slack + 1e-9])


@device
def _point(waypoint: Record, line: float) -> tuple[float, float]:
    """A lane's number names a line too: the centre line, or the border on that side."""
    if line == 0:
        return waypoint.x, waypoint.y
    return (waypoint.inner_x, waypoint.inner_y) if line > 0 else (waypoint.outer_x, waypoint.outer_y)


@device
def between(a: Record, b: Record, line: float, t: float) -> tuple[float, float]:
    (ax, ay), (bx, by) = _point(a, line), _point(b, line)
    return ax + t * (bx - ax), ay + t * (by - ay)


@device
def project(a: Record, b: Record, line: float, x: float, y: float) -> tuple[float, float]:
    """The fraction of the way from a to b that is nearest to (x, y), and the squared distance to it."""
    (ax, ay), (bx, by) = _point(a, line), _point(b, line)
    dx, dy = bx - ax, by - ay
    t = clip(((x - ax) * dx + (y - ay) * dy) / max(dx * dx + dy * dy, 1e-300), 0.0, 1.0)
    return t, (ax + t * dx - x) ** 2 + (ay + t * dy - y) ** 2


@device
def is_near(x: float, y: float, ax: float, ay: float, bx: float, by: float, margin: float) -> bool:
    """Whether (x, y) is within a margin of the box round a and b."""
    return max(abs(2 * x - ax - bx) - abs(bx - ax), abs(2 * y - ay - by) - abs(by - ay)) <= 2 * margin


@device
def crosses(x: float, y: float, ax: float, ay: float, bx: float, by: float) -> bool:
    """Whether the ray from (x, y) towards +x crosses the edge from a to b."""
    return (ay > y) != (by > y) and x < ax + (y - ay) / (by - ay) * (bx - ax)
