"""An official track is drawn in its world's colours, and `transfer` varies them a little."""

from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

from racecar_rl.settings.sensors import Sensor
from racecar_rl.sim.conditions import SURFACES, conditions_of, nominal_conditions
from racecar_rl.sim.interface import CarSpec, Mode, Scene
from racecar_rl.track.load import load_track, looks
from support.contract import ROAD

ON_ROAD, INSIDE, OUTSIDE, ON_GRASS = 0.25, 0.47, 0.53, 0.9
"""Metres left of the centre line. The border is at 0.5."""


@pytest.fixture
def greys(stage_with):
    """Of the ground just ahead of cars that stand on a road in each look: [look, place]."""

    def greys(looks, places, sensor=Sensor.CAMERA, **scene):
        tracks, worlds = tuple(replace(ROAD, look=look) for look in looks), len(looks) * len(places)
        stage = stage_with(tracks=tracks, worlds=worlds, cars=(CarSpec(sensors=(sensor,)),), **scene)
        track, y = (each.reshape(-1, 1) for each in np.meshgrid(range(len(looks)), places, indexing="ij"))
        reading = stage.step(Mode.PLACE, x=1, y=y, track=track, episode=np.arange(worlds)[:, None])
        images = reading.observations[0][sensor]
        return images[:, -1, images.shape[2] // 2, 0].reshape(len(looks), -1).astype(float)

    return greys


@pytest.mark.parametrize(
    ("name", "look"), [("reInvent2019_track", True), ("reInvent2019_track_cw", True), ("my_track", False)]
)
def test_a_track_has_the_look_of_the_world_of_its_name(tmp_path, name, look):
    np.save(tmp_path / name, load_track("oval").rows)
    assert load_track(str(tmp_path / f"{name}.npy")).look == ("reInvent2019_track" if look else "")


def test_a_painted_track_is_the_random_one_in_a_worlds_colours():
    plain, painted, following = map(load_track, ("random:7", "painted:7", "painted:8"))
    assert np.array_equal(painted.rows, plain.rows)
    assert not plain.look
    assert len({painted.look, following.look} & looks().keys()) == 2


@pytest.mark.parametrize("sensor", [Sensor.CAMERA, Sensor.POOLED_CAMERA])
def test_each_track_of_a_scene_has_its_own_colours(greys, sensor):
    plain, official = greys(["", "reInvent2019_track"], [ON_ROAD, ON_GRASS], sensor)
    assert plain == approx([52, 133], abs=1)
    assert official == approx([64, 122], abs=4)


def test_bowties_lines_lie_outside_its_borders(greys):
    usual, bowtie = greys(["reInvent2019_track", "Bowtie_track"], [INSIDE, OUTSIDE])
    assert usual == approx([220, 122], abs=8)
    assert bowtie == approx([64, 220], abs=8)


@pytest.mark.parametrize("sensor", [Sensor.CAMERA, Sensor.POOLED_CAMERA])
def test_transfer_varies_the_colours_around_those_of_the_look(greys, sensor):
    (road,) = greys(["reInvent2019_track"], [ON_ROAD] * 100, sensor, transfer=True)
    assert road.mean() == approx(64, abs=5)
    assert 5 < road.std() < 20


def test_transfer_varies_the_car_less_than_randomise_does():
    slight, full = (
        np.concatenate([conditions_of(Scene((ROAD,), **{kind: True}), episode) for episode in range(200)])
        for kind in ("transfer", "randomise")
    )
    for name in ("latency", "grip", "steering_bias", "throttle"):
        assert 0 < np.ptp(slight[name]) < np.ptp(full[name]), name


def test_in_an_official_look_a_bots_wheels_are_as_grey_as_the_real_ones():
    """In Gazebo they are about 60. Black ones would teach a policy to look for what is not there."""
    track = replace(load_track("oval"), look="reInvent2019_track")
    colours = nominal_conditions(Scene((track,)))["colours"][0]
    assert colours[SURFACES.index("tyre")].mean() == pytest.approx(65, abs=10)
