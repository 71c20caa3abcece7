import runpy
from pathlib import Path

import numpy as np
import pytest
from shapely import LineString, Polygon

from racecar_rl.settings.training import DEFAULT_TRACK
from racecar_rl.track.load import load_track, worlds_folder

TOOL = runpy.run_path(str(Path(__file__).parents[2] / "tools" / "draw_tracks.py"))


@pytest.fixture(params=TOOL["PLANS"])
def track(request):
    return load_track(request.param)


def curvature(track):
    steps = np.diff(track.centre, axis=0)
    return np.diff(np.unwrap(np.arctan2(steps[:, 1], steps[:, 0]))) / np.diff(track.arc)[1:]


def test_every_world_has_a_plan():
    assert {path.stem for path in worlds_folder().glob("*.npy")} == set(TOOL["PLANS"])


def test_the_file_is_what_the_tool_draws(track):
    np.testing.assert_allclose(track.rows, TOOL["draw"](TOOL["PLANS"][track.name]), atol=2e-6)


def test_the_car_can_take_every_bend_and_starts_on_a_straight(track):
    np.testing.assert_allclose(np.diff(track.arc), 0.15, atol=0.005)
    assert np.abs(curvature(track)).max() < 1 / 0.85
    assert np.abs(curvature(track)[:8]).max() < 1e-3


def test_grass_separates_the_stretches(track):
    assert LineString(track.inner).is_simple
    assert LineString(track.outer).is_simple
    along = np.abs(track.arc[:, None] - track.arc)
    if track.is_loop:
        along = np.minimum(along, track.length - along)
        assert Polygon(track.outer).contains(Polygon(track.inner))
    apart = np.linalg.norm(track.centre[:, None] - track.centre, axis=2)
    assert apart[along > 2].min() > track.width + 0.25


def test_the_default_is_a_short_wide_circuit_that_bends_both_ways():
    track = load_track(DEFAULT_TRACK)
    assert track.is_loop
    assert not track.is_clockwise
    assert 20 < track.length < 24
    assert track.width == pytest.approx(1.07, abs=1e-4)
    assert curvature(track).min() < -0.5 < 0.5 < curvature(track).max()
