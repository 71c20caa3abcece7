"""Tracks whose geometry is known exactly."""

import numpy as np

from racecar_rl.track.track import Track


def from_centre(centre, width=1.0, loop=True):
    """Borders at half the width each side of every segment. The inner one is on the left."""
    centre = np.array(centre, float)
    steps = np.diff(np.vstack([centre, centre[:1]]) if loop else centre, axis=0)
    normals = steps[:, ::-1] * (-1, 1) / np.hypot(*steps.T)[:, None]
    after = normals if loop else np.vstack([normals, normals[-1]])
    before = np.roll(normals, 1, axis=0) if loop else np.vstack([normals[0], normals])
    left = (before + after) / (1 + (before * after).sum(axis=1, keepdims=True)) * width / 2
    rows = np.hstack([centre, centre + left, centre - left])
    return Track("drawn", np.vstack([rows, rows[0]]) if loop else rows)


def straight(length=10.0, width=1.0):
    """Open, from the origin along +x."""
    return from_centre([(x, 0) for x in np.linspace(0, length, 11)], width, loop=False)


def square(side=10.0):
    """An anticlockwise loop, 1 m wide. It starts at the origin, along +x from the middle of a side."""
    half = side / 2
    corner = np.array([half - 0.5 - half * 1j, half - half * 1j, half - (half - 0.5) * 1j])
    points = np.concatenate([[0], *(corner * turn + half * 1j for turn in (1, 1j, -1, -1j))])
    return from_centre(np.column_stack([points.real, points.imag]))


def with_repeats(track, rows):
    """The same road, with each of `rows` written once more."""
    return Track(track.name, track.rows[np.sort([*range(len(track.rows)), *rows])])
