"""What stands still round a track: markings on the ground, walls, and trees beyond them."""

import math
from itertools import pairwise

import numpy as np

from racecar_rl.sim.appearance import LINE_RGB, LINE_WIDTH
from racecar_rl.track.track import Track
from racecar_rl.video.mesh import circle, joined, loft, moved, quads

KERB_RGB, CHEQUER_RGB = np.array([(214, 58, 52), LINE_RGB]), np.array([(20, 22, 26), (250, 250, 250)])
PANEL_RGB = np.array([(44, 92, 150), (232, 236, 240)])
FOOTING_RGB, RAIL_RGB, LEAF_RGB = (62, 74, 84), (36, 48, 62), (62, 124, 76)

KERB_WIDTH, KERB_STRIPE = 0.06, 0.12
KERB_RADIUS = 1.4
"""Bends that are tighter than this, in metres, have a kerb on the inside."""
WALL_HEIGHT = 0.4
"""Lower than the wall that a policy sees, so that a chase camera has a view over it."""
PANEL_WIDTH, FOOTING_WIDTH = 1.0, 0.08


def markings(track: Track) -> np.ndarray:
    """Everything that lies flat on the ground."""
    corners = _corners(track)
    outside = corners + FOOTING_WIDTH * np.sign(corners - corners.mean(axis=0))
    ends = (0.0,) if track.is_loop else (0.0, track.length)
    lines = [_chequered_line(track, arc) for arc in ends]
    return joined([quads(_ribbon(corners, outside), FOOTING_RGB), _kerbs(track), *lines])


def walls(track: Track) -> np.ndarray:
    """Their faces point inwards, so a camera outside the field looks straight through them."""
    corners, meshes = _corners(track), []
    for start, end in pairwise(corners):
        panels = math.ceil(math.dist(start, end) / PANEL_WIDTH)
        posts, colours = np.linspace(start, end, panels + 1), PANEL_RGB[np.arange(panels) % 2]
        rail = WALL_HEIGHT - 0.04
        meshes.append(quads(_ribbon(posts, posts, (0.0, rail)), colours))
        meshes.append(quads(_ribbon(posts, posts, (rail, WALL_HEIGHT)), RAIL_RGB))
    return joined(meshes)


def trees(track: Track) -> np.ndarray:
    """Far enough from the field that no chase camera has one in its way."""
    random, corners = np.random.default_rng(0), _corners(track)
    tiers = ((0.05, 0.0), (0.05, 0.15), (0.36, 0.15), (0.16, 0.52), (0.26, 0.5), (0.0, 1.0))  # radius, height
    tree = loft([[(x, y, z) for x, y in radius * circle(6)] for radius, z in tiers], LEAF_RGB)
    tree, meshes = tree[tree["normal"][:, 2] > -0.5], []
    for start, end in pairwise(corners):
        length = math.dist(start, end)
        along = (end - start) / length
        for distance in random.uniform(-3, length + 3, min(round(0.6 * length) + 4, 30)):
            grown = tree.copy()
            grown["corners"] *= random.uniform(0.9, 1.6)
            grown["rgb"] *= random.uniform(0.8, 1.2), random.uniform(0.9, 1.1), 1
            outwards = random.uniform(3.5, 8) * np.array([along[1], -along[0]])
            meshes.append(moved(grown, *(start + distance * along + outwards)))
    return joined(meshes)


def _corners(track: Track) -> np.ndarray:
    """Of the field, anticlockwise and back to the first."""
    x0, y0, x1, y1 = track.field
    return np.array([(x0, y0), (x1, y0), (x1, y1), (x0, y1), (x0, y0)])


def _ribbon(left: np.ndarray, right: np.ndarray, heights: tuple[float, float] = (0.0, 0.0)) -> np.ndarray:
    """The quads between two lines of points [n, 2], seen with `left` on the left."""
    left, right = (np.insert(line, 2, z, axis=1) for line, z in zip((left, right), heights, strict=True))
    return np.stack([right[:-1], right[1:], left[1:], left[:-1]], axis=1)


def _borders(track: Track, arcs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Points on the driver's left and right."""
    _, inner, outer = np.hsplit(track.points_at(arcs), 3)
    return (inner, outer) if track.inner_is_left else (outer, inner)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)


def _chequered_line(track: Track, arc: float) -> np.ndarray:
    (left,), (right,) = _borders(track, np.array([arc]))
    across = _unit(right - left)
    left, right = left + LINE_WIDTH * across, right - LINE_WIDTH * across
    squares = max(round(math.dist(left, right) / 0.06), 1)
    line = np.linspace(left, right, squares + 1)
    before, after = track.points_at(np.array([arc - 0.2, arc + 0.2]))[:, :2]
    ahead = _unit(after - before) * math.dist(left, right) / squares
    rows = range(-3, 0) if arc else range(3)
    return joined(
        [
            quads(
                _ribbon(line + (row + 1) * ahead, line + row * ahead),
                CHEQUER_RGB[(np.arange(squares) + row) % 2],
            )
            for row in rows
        ]
    )


def _kerbs(track: Track) -> np.ndarray:
    """They lie outside the borders, so the road is the one that the policy sees."""
    arcs = np.linspace(0, track.length, max(round(track.length / KERB_STRIPE), 12) + 1)
    steps = np.diff(track.points_at(arcs)[:, :2], axis=0)
    headings = np.unwrap(np.arctan2(steps[:, 1], steps[:, 0]))
    turns = np.diff(headings, prepend=headings[0]) / arcs[1]
    curvature = np.convolve(turns, np.hanning(12) / np.hanning(12).sum(), "same")
    left, right = _borders(track, arcs)
    outwards, colours = _unit(left - right), KERB_RGB[np.arange(len(steps)) % 2]
    kerb, lip = KERB_WIDTH * outwards, 0.008 * outwards  # the lip leaves no grass between kerb and line
    sides = ((_ribbon(left + kerb, left - lip), curvature), (_ribbon(right + lip, right - kerb), -curvature))
    meshes = []
    for ribbon, inwards in sides:
        bend = np.convolve(inwards > 1 / KERB_RADIUS, np.ones(7), "same") > 0  # from its entry to its exit
        meshes.append(quads(ribbon[bend], colours[bend]))
    return joined(meshes)
