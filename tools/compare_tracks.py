"""Tabulate a folder's closed tracks against random:0-199. Run as `python -m tools.compare_tracks FOLDER`."""

import sys
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from racecar_rl.track.generate import generate_track
from racecar_rl.track.load import load_track
from racecar_rl.track.track import Track

SEEDS = range(200)
_STEP = 0.05


def measure(track: Track) -> dict[str, float]:
    """Of a loop. Bends are measured between chords, so that coarse and fine waypoints compare."""
    arcs, step = np.linspace(0, track.length, round(track.length / _STEP), endpoint=False, retstep=True)
    points = track.points_at(arcs)[:, :2] @ (1, 1j)

    def turns(chord: float) -> np.ndarray:
        shift = round(chord / _STEP)
        return np.abs(np.angle((np.roll(points, -shift) - points) / (points - np.roll(points, shift))))

    bent = arcs[turns(0.3) > 0.03]
    along = np.abs(arcs[::4, None] - arcs[::4])
    along, apart = np.minimum(along, track.length - along), np.abs(points[::4, None] - points[::4])
    widths = np.hypot(*(track.abreast[:, :2] - track.abreast[:, 2:]).T)
    return {
        "Length (m)": track.length,
        "Width (m)": track.width,
        "Widest over narrowest": widths.max() / widths.min(),
        "Tightest bend's radius (m)": 6 * step / turns(0.3).max(),
        "Sharpest turn between 1 m chords (°)": np.degrees(turns(1.0).max()),
        "Grass to the nearest other stretch (m)": apart[along > 4].min() - track.width,
        "Longest straight (m)": np.diff(bent, append=bent[0] + track.length).max(),
        "Waypoint spacing (m)": float(np.median(np.diff(track.without_repeats().arc))),
    }


def spread(tracks: Iterable[Track]) -> dict[str, np.ndarray]:
    """The minimum, median and maximum of each measure."""
    measures = [measure(track) for track in tracks if track.is_loop]
    return {name: np.percentile([each[name] for each in measures], [0, 50, 100]) for name in measures[0]}


if __name__ == "__main__":
    theirs = spread(load_track(str(path)) for path in Path(sys.argv[1]).glob("*.npy"))
    ours = spread(map(generate_track, SEEDS))
    for name in ours:
        cells = (
            " / ".join(f"{value:.{2 if value < 10 else 1}f}" for value in each[name])
            for each in (theirs, ours)
        )
        print(f"| {name} | {' | '.join(cells)} |")
