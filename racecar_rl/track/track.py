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
    look: str = ""
    """The world of DeepRacer's whose colours it has, if any."""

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
        """The median distance straight across the road."""
        return float(np.median(np.hypot(*(self.abreast[:, :2] - self.abreast[:, 2:]).T)))

    @cached_property
    def abreast(self) -> np.ndarray:
        """(N, 4): the inner and outer border points straight across from each waypoint.

        A row's own border points need not be. On some of DeepRacer's tracks they are a metre further on.
        """
        behind, ahead = (self.arc + offset for offset in (-1e-4, 1e-4))
        if self.is_loop:
            behind, ahead = behind % self.length, ahead % self.length
        forward = (self.points_at(ahead) - self.points_at(behind))[:, :2]
        return np.hstack([self._slide(border, forward) for border in (self.inner, self.outer)])

    @property
    def is_loop(self) -> bool:
        return bool(np.array_equal(self.rows[0], self.rows[-1]))

    @property
    def is_clockwise(self) -> bool:
        x, y = self.centre.T
        return self.is_loop and float(np.sum(x[:-1] * y[1:] - x[1:] * y[:-1])) < 0

    @property
    def sense(self) -> str:
        return "open" if not self.is_loop else "clockwise" if self.is_clockwise else "anticlockwise"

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

    def _slide(self, border: np.ndarray, forward: np.ndarray) -> np.ndarray:
        """Move each point along its border until it is level with its waypoint, unless that leads away."""
        points, rows = border.copy(), np.arange(len(border))
        distance = np.hypot(*(border - self.centre).T)
        lead = np.sum((border - self.centre) * forward, axis=1)
        direction = np.sign(lead).astype(int)
        for count in range(1, len(border)):
            if not len(rows := rows[lead[rows] * direction[rows] > 0]):
                break
            to = rows - count * direction[rows]
            target = border[to % (len(border) - 1) if self.is_loop else to.clip(0, len(border) - 1)]
            next_lead = np.sum((target - self.centre[rows]) * forward[rows], axis=1)
            share = np.abs(lead[rows]) / np.maximum(
                (lead[rows] - next_lead) * direction[rows], np.abs(lead[rows])
            )
            moved = points[rows] + share[:, None] * (target - points[rows])
            near = np.hypot(*(moved - self.centre[rows]).T) <= distance[rows] + REPEAT_TOLERANCE
            rows = rows[near]
            points[rows], lead[rows] = moved[near], next_lead[near]
        return points
