"""A track in the direction that it was driven, divided into sectors that each hold one bend."""

import itertools
import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial import KDTree

from racecar_rl.track.course import REACH
from racecar_rl.track.track import Track

SPACING = 0.05
_SMOOTHING, _BRAKING = 0.3, 0.5
"""Metres: over which the corners at waypoints are rounded, and by which a sector starts before its bend."""
_WIDEST_RADIUS, _LEAST_TURN = 4.0, math.radians(20)
_PLAIN_SECTORS = 4


class Sector(NamedTuple):
    """A bend and the straight after it, where a car that took the bend badly leaves the road."""

    name: str
    turn: str
    """"left" or "right". It is empty on a track with no bends to tell apart, such as a circle."""
    start: float
    apex: float
    """Metres along the centre line."""
    waypoints: tuple[int, int]

    def __str__(self) -> str:
        way = f"{self.turn}, " if self.turn else ""
        return f"{self.name} ({way}waypoints {self.waypoints[0]} to {self.waypoints[1]})"


class Circuit:
    def __init__(self, track: Track, reverse: bool = False) -> None:
        self.name, self.is_reversed = track.name + " in reverse" * reverse, reverse
        self.track = track = track.reversed() if reverse else track
        self._arcs = np.linspace(0, track.length, math.ceil(track.length / SPACING), endpoint=False)
        self._points, self._step = track.points_at(self._arcs)[:, :2], self._arcs[1]
        ahead = track.points_at(self._arcs + self._step)[:, :2] - self._points
        self._headings, self._tree = np.angle(ahead @ (1, 1j)), KDTree(self._points)

    def locate(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Of the nearest point of the centre line: its arc, the distance to it, and the heading there."""
        distances, nearest = self._tree.query(points)
        return self._arcs[nearest], distances, self._headings[nearest]

    def follow(self, path: np.ndarray) -> np.ndarray:
        """The arcs along a path. They rise past the loop's length, and never leap to a stretch alongside."""
        window, count = np.arange(-round(REACH / SPACING), round(REACH / SPACING) + 1), len(self._arcs)
        near, arcs = self._tree.query(path[0])[1], []
        for point in path:
            near += window[np.hypot(*(self._points[(near + window) % count] - point).T).argmin()]
            heading = self._headings[near % count]
            beyond = (point - self._points[near % count]) @ (math.cos(heading), math.sin(heading))
            arcs.append(near * self._step + np.clip(beyond, -self._step, self._step))
        return np.maximum.accumulate(arcs)

    @cached_property
    def sectors(self) -> list[Sector]:
        """In order. Their starts rise, and the first may be negative: just before the end of a loop."""
        length, bends = self.track.length, self._bends()
        if len(bends) < 2:
            starts = np.linspace(0, length, _PLAIN_SECTORS, endpoint=False)
            word, apexes, turns = "sector", starts + starts[1] / 2, [""] * _PLAIN_SECTORS
        else:
            entries, exits, angles = np.array(bends).T
            before = np.append(exits[-1] - length, exits[:-1])
            starts = np.maximum(entries - _BRAKING, (entries + before) / 2)
            starts[0] *= self.track.is_loop
            word, apexes = "bend", (entries + exits) / 2
            turns = ["left" if angle > 0 else "right" for angle in angles]
        ends = np.append(starts[1:], starts[0] + length)
        return [
            Sector(f"{word} {number}", turn, start, apex, (self.waypoint(start), self.waypoint(end)))
            for number, (turn, start, apex, end) in enumerate(
                zip(turns, starts, apexes, ends, strict=True), 1
            )
        ]

    @property
    def sector_word(self) -> str:
        return "bend" if self.sectors[0].turn else "sector"

    @property
    def gates(self) -> np.ndarray:
        """Where each sector starts, and then where the last one ends."""
        return np.array([*(each.start for each in self.sectors), self.sectors[0].start + self.track.length])

    def sector_at(self, arcs: np.ndarray) -> np.ndarray:
        gates = self.gates
        return np.searchsorted(gates[:-1], gates[0] + (arcs - gates[0]) % self.track.length, "right") - 1

    def _bends(self) -> list[tuple[float, float, float]]:
        """The entry, exit and angle of each stretch that keeps turning one way."""
        turns = np.angle(np.exp(1j * (self._headings - np.roll(self._headings, 1))))
        turns[0] *= self.track.is_loop
        turns = gaussian_filter1d(
            turns, _SMOOTHING / SPACING, mode="wrap" if self.track.is_loop else "nearest"
        )
        ways = np.sign(turns) * (np.abs(turns) > self._step / _WIDEST_RADIUS)
        edges = np.flatnonzero(ways != np.roll(ways, 1))
        edges = (
            np.append(edges, edges[:1] + len(ways))
            if self.track.is_loop
            else np.union1d(edges, [0, len(ways)])
        )
        stretches = [
            (entry * self._step, end * self._step, np.tile(turns * np.abs(ways), 2)[entry:end].sum())
            for entry, end in itertools.pairwise(edges)
        ]
        return [stretch for stretch in stretches if abs(stretch[2]) >= _LEAST_TURN]

    def waypoint(self, arc: float) -> int:
        return int(np.abs(self.track.arc - (arc % self.track.length if self.track.is_loop else arc)).argmin())
