"""Which track each episode was driven on, and which way. A trace names neither, but holds the length."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np

from racecar_rl.errors import InputError
from racecar_rl.report.page.circuit import Circuit
from racecar_rl.report.page.driving import Driving
from racecar_rl.track.load import known_tracks, load_track
from racecar_rl.track.track import Track

MOST_STINTS = 2
_LENGTH_TOLERANCE = 0.01
"""Log lines give a track's length to the centimetre."""
_OVERHANG = 0.3
"""How far beyond the border the nose of a car that is still driving can be."""


Source = Literal["asked", "own", "installed"]


class Stint(NamedTuple):
    """The episodes on one track, in one direction."""

    driving: Driving
    circuit: Circuit | None = None
    source: Source | None = None
    """Whether its track was named by the user, is the run's own, or is merely an installed one that fits."""

    @property
    def track_length(self) -> float:
        return float(self.driving.episodes["track_len"][0])

    @property
    def name(self) -> str:
        return self.circuit.name if self.circuit else f"an unknown track of {self.track_length:.2f} m"


def stints_of(driving: Driving, asked: Sequence[Track], own: Sequence[Track]) -> list[Stint]:
    """The most driven, on the tracks that were `asked` for if any of them fits."""
    lengths, groups = np.unique(driving.episodes["track_len"], return_inverse=True)
    weights = np.bincount(groups, driving.episodes["steps"] * np.where(driving.episodes["raced"], 1e-6, 1))
    by_use = lengths[np.argsort(-weights, kind="stable")]

    def on(length: float) -> Driving:
        return driving.only(driving.episodes["track_len"] == length)

    wanted = [length for length in by_use if _as_long(asked, length)]
    stints = [stint for length in wanted[:MOST_STINTS] for stint in _placed(on(length), asked, "asked")]
    for part in map(on, () if stints else by_use[:MOST_STINTS]):
        stints += _placed(part, own, "own") or _placed(part, _installed(), "installed") or [Stint(part)]
    return stints[:MOST_STINTS]


def _as_long(tracks: Sequence[Track], length: float) -> list[Track]:
    return [track for track in tracks if abs(track.length - length) <= _LENGTH_TOLERANCE]


def _placed(driving: Driving, tracks: Sequence[Track], source: Source) -> list[Stint]:
    """On the track that fits best, or nothing. Many have twins of one length: reversed, or mirrored."""
    fits = [
        [Stint(part, circuit, source) for part, circuit in _ways(driving, track)]
        for track in _as_long(tracks, driving.episodes["track_len"][0])
    ]

    def merit(stints: list[Stint]) -> tuple[float, ...]:
        most, circuit = stints[0].driving, stints[0].circuit
        assert circuit is not None
        named = circuit.track.centre.take(most.rows["closest_waypoint"], axis=0, mode="clip")
        astray = round(float(np.median(np.hypot(*(named - most.points).T))), 2)
        return sum(len(stint.driving.episodes) for stint in stints), -astray, not circuit.is_reversed

    best = max(filter(None, fits), key=merit, default=[])
    return best if 2 * sum(len(stint.driving.episodes) for stint in best) >= len(driving.episodes) else []


def _ways(driving: Driving, track: Track) -> Iterator[tuple[Driving, Circuit]]:
    """The episodes that lie on the track, in each direction. The commoner comes first."""
    forward, starts = Circuit(track), driving.starts
    middles = starts + driving.episodes["steps"] // 2
    _, distances, headings = forward.locate(driving.points[np.stack([starts, middles])])
    on_road = (distances <= track.width / 2 + _OVERHANG).all(axis=0)
    along = np.cos(np.radians(driving.rows["yaw"][starts]) - headings[0]) > 0
    for reverse in sorted((False, True), key=lambda reverse: -np.sum(on_road & (along != reverse))):
        if (chosen := on_road & (along != reverse)).any():
            yield driving.only(chosen), Circuit(track, True) if reverse else forward


def _installed() -> list[Track]:
    tracks = []
    for path in known_tracks().values():
        with contextlib.suppress(InputError):  # a folder of tracks may hold other files
            tracks.append(load_track(str(path)))
    return tracks
