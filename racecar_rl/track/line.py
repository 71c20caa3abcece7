"""A centre line of straights and arcs, made by rounding the corners of a polygon. Points are complex."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Line:
    start: complex
    heading: float
    lengths: np.ndarray
    """Of each piece. Straights and arcs alternate, and a straight may have no length."""
    turns: np.ndarray
    """How far each piece turns to the left."""

    @property
    def length(self) -> float:
        return float(self.lengths.sum())

    def at(self, arcs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The points at distances along the line, and the headings there."""
        begins = _before(self.lengths)
        entries = self.heading + _before(self.turns)
        origins = self.start + _before(_chords(self.lengths, entries, self.turns))
        piece = np.searchsorted(begins, arcs, side="right") - 1
        driven = arcs - begins[piece]
        turned = driven * self.turns[piece] / np.maximum(self.lengths[piece], 1e-12)
        return origins[piece] + _chords(driven, entries[piece], turned), entries[piece] + turned

    def rows(self, arcs: np.ndarray, widths: float | np.ndarray, is_loop: bool = True) -> np.ndarray:
        """(len(arcs), 6): a track's centre, inner border and outer border, to the micrometre."""
        centre, headings = self.at(arcs)
        inward = -1j if self.turns.sum() < -np.pi else 1j
        across = inward * np.exp(1j * headings) * widths / 2
        rows = np.column_stack([centre, centre + across, centre - across]).view(np.float64).round(6) + 0.0
        if is_loop:
            rows[-1] = rows[0]
        return rows


def rounded(points: np.ndarray, radii: np.ndarray) -> Line:
    """From the first point to the last. Each point between is a corner, with its own radius."""
    sides = np.diff(points)
    bends = np.angle(sides[1:] / sides[:-1])
    cuts = np.concatenate([[0], radii * np.tan(np.abs(bends) / 2), [0]])
    straights = np.abs(sides) - cuts[:-1] - cuts[1:]
    if straights.min() < -1e-9:
        raise ValueError(f"The bends at the ends of side {straights.argmin()} overlap.")
    lengths, turns = np.zeros((2, 2 * len(bends) + 1))
    lengths[::2], lengths[1::2], turns[1::2] = straights.clip(0), radii * np.abs(bends), bends
    return Line(points[0], float(np.angle(sides[0])), lengths, turns)


def _before(values: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(values[:-1])])


def _chords(lengths: np.ndarray, entries: np.ndarray, turns: np.ndarray) -> np.ndarray:
    return lengths * np.sinc(turns / (2 * np.pi)) * np.exp(1j * (entries + turns / 2))
