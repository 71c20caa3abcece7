"""The meshes of Gazebo's ground, which need no Gazebo."""

import numpy as np
import pytest
from pytest import approx

from racecar_rl.sim.appearance import BORDER_CODE, CODE_STEP, LINE_WIDTH
from racecar_rl.sim.gazebo.field import field_meshes
from racecar_rl.sim.ground import TEXELS_PER_METRE, ground_texture
from racecar_rl.track.load import load_track
from support.tracks import from_centre, square, straight, with_repeats

TURNS = np.linspace(0, 2 * np.pi, 80, endpoint=False)
TRACKS = {
    "loop": load_track("old_town"),
    "reversed": load_track("lagoon").reversed(),
    "open": straight(4, width=0.7),
    "repeats": with_repeats(square(4), [2, 5]),
    "crossing": from_centre(np.column_stack([5 * np.cos(TURNS), 2 * np.sin(2 * TURNS)]), width=0.7),
}


def area_facing_up(mesh):
    vertices = [line.split()[1:3] for line in mesh.splitlines() if line.startswith("v ")]
    a, b, c = (np.array(vertices, float) @ (1, 1j)).reshape(-1, 3).T
    return ((b - a).conj() * (c - a)).imag.sum() / 2


@pytest.mark.parametrize("track", TRACKS.values(), ids=TRACKS)
def test_the_meshes_tile_the_field_as_the_built_in_ground_does(track):
    meshes, (x0, y0, x1, y1) = field_meshes(track), track.field
    grass, line, road = (area_facing_up(meshes[name]) for name in ("grass", "line", "road"))
    depths = (ground_texture(track).astype(int) - BORDER_CODE) * CODE_STEP
    assert grass + line + road == approx((x1 - x0) * (y1 - y0), rel=1e-4)
    assert line + road == approx((depths > 0).sum() / TEXELS_PER_METRE**2, rel=0.03)
    assert road == approx((depths > LINE_WIDTH).sum() / TEXELS_PER_METRE**2, rel=0.03)
