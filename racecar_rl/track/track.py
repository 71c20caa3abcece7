"""A track as DeepRacer describes it: rows of centre, inner border and outer border points."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

FIELD_MARGIN = 0.9
"""Grass between the road and the walls, in metres, as on DeepRacer's reinvent_base."""

REPEAT_TOLERANCE = 1e-9
"""Centre points nearer than this, in metres, are one point written twice."""


@dataclass(frozen=True, eq=False)
class Track:
    """Lines run straight between rows. On a loop, the last row repeats the first."""

    name: str
    rows: np.ndarray
    """(N, 6) float64, metres: centre x, y, inner x, y, outer x, y."""

    @property
    def centre(self) -> np.ndarray:
        return self.rows[:, 0:2]

    @property
    def inner(self) -> np.ndarray:
        return self.rows[:, 2:4]

    @property
    def outer(self) -> np.ndarray:
        return self.rows[:, 4:6]

    @cached_property
    def arc(self) -> np.ndarray:
        """The distance along the centre line from waypoint 0 to each waypoint."""
        return np.concatenate([[0.0], np.cumsum(np.hypot(*np.diff(self.centre, axis=0).T))])

    @property
    def length(self) -> float:
        return float(self.arc[-1])

    @property
    def width(self) -> float:
        """The median distance between the borders."""
        return float(np.median(np.hypot(*(self.inner - self.outer).T)))

    @property
    def is_loop(self) -> bool:
        return bool(np.array_equal(self.rows[0], self.rows[-1]))

    @property
    def is_clockwise(self) -> bool:
        x, y = self.centre.T
        return self.is_loop and float(np.sum(x[:-1] * y[1:] - x[1:] * y[:-1])) < 0

    @property
    def inner_is_left(self) -> bool:
        """Whether a driver who follows the rows has the inner border on the left."""
        ahead, across = np.diff(self.centre, axis=0), (self.inner - self.outer)[:-1]
        return float(np.sum(ahead[:, 0] * across[:, 1] - ahead[:, 1] * across[:, 0])) > 0

    @cached_property
    def field(self) -> tuple[float, float, float, float]:
        """Where the walls stand: lowest x, lowest y, highest x, highest y."""
        points = self.rows.reshape(-1, 2)
        (x0, y0), (x1, y1) = points.min(axis=0) - FIELD_MARGIN, points.max(axis=0) + FIELD_MARGIN
        return float(x0), float(y0), float(x1), float(y1)

    def reversed(self) -> "Track":
        """The same road, driven against the order of its rows."""
        return replace(self, rows=self.rows[::-1].copy())

    def without_repeats(self) -> "Track":
        """Drop each row whose centre repeats the one before, which renumbers the later waypoints."""
        rows = self.rows[np.concatenate([[True], np.diff(self.arc) > REPEAT_TOLERANCE])]
        if self.is_loop:
            rows[-1] = rows[0]
        return replace(self, rows=rows)

    def points_at(self, arcs: np.ndarray) -> np.ndarray:
        """(len(arcs), 6): rows interpolated at distances along the centre line."""
        return np.column_stack([np.interp(arcs, self.arc, column) for column in self.rows.T])
