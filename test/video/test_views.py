import math

import numpy as np
import pytest

from racecar_rl.sim.appearance import DASH_RGB, LINE_RGB, ROAD_RGB
from racecar_rl.sim.interface import Shape
from racecar_rl.track.track import Track
from racecar_rl.video.lens import Lens
from racecar_rl.video.stage import landscape
from racecar_rl.video.views import ChaseCamera, TopCamera

RED, BLUE = 0, 2


def paint(picture, channel):
    """The rows and columns of a red or a blue car: nothing else is so pure."""
    rgb = picture.astype(int)
    mask = (rgb[..., channel] > 160) & (rgb[..., 2 - channel] < 70) & (rgb[..., 1] < (70, 0, 135)[channel])
    return np.argwhere(mask)


def chase(film, frame):
    return ChaseCamera(film, 0).render(frame)


def difference(a, b):
    return np.abs(a.astype(int) - b).mean()


def test_the_chased_car_is_low_in_the_middle_at_its_real_size(film, frame):
    picture = chase(film(), frame((3, 0, 0)))
    red = paint(picture, RED)
    assert (picture.shape, picture.dtype) == ((480, 640, 3), np.uint8)
    assert red.mean(axis=0) == pytest.approx((385, 320), abs=15)
    assert np.ptp(red[:, 1]) == pytest.approx(0.18 * 505 / 1.45, abs=8)  # metres * focal length / depth


def test_a_car_on_the_left_is_seen_on_the_left(film, frame):
    blue = paint(chase(film("ab"), frame((3, 0, 0), (4, 0.3, 0))), BLUE)
    assert len(blue) > 100
    assert blue[:, 1].max() < 320


def test_a_box_hides_a_car_behind_it_but_not_one_in_front(film, frame):
    def seen(box_x):
        scene = frame((1, 0, 0), (5, 0, 0), objects=[(box_x, 0, 0)])
        return len(paint(chase(film("ab", (Shape.BOX,)), scene), BLUE))

    assert seen(box_x=4.62) == 0
    assert seen(box_x=5.4) > 0.9 * seen(box_x=-0.5) > 30


def test_a_wall_behind_the_car_does_not_hide_it(film, frame):
    at_the_wall, in_the_open = (paint(chase(film(), frame((x, 0, 0))), RED) for x in (-0.7, 3))
    assert len(at_the_wall) == pytest.approx(len(in_the_open), rel=0.05)


def test_a_wall_that_passes_behind_the_camera_stays_at_the_side(straight):
    picture = landscape(straight, Lens((3.5, 1.15, 0.2), 0.0, 0.0, 505.0)).astype(int)
    is_grass = picture[..., 1] > picture[..., 2] + 30
    assert not is_grass[:, 5].any()
    assert is_grass[470, 400]


def test_front_wheels_steer(film, frame):
    ahead, turned = (chase(film(), frame((3, 0, 0), steering=angle)) for angle in (0, 0.5))
    rows = np.argwhere((ahead != turned).any(axis=2))[:, 0]
    assert len(rows) > 50
    assert rows.max() < 400


def test_a_car_blinks_while_it_serves_a_penalty(film, frame):
    solid = len(paint(chase(film(), frame((3, 0, 0))), RED))
    seen = [len(paint(chase(film(), frame((3, 0, 0), penalty_left=left)), RED)) for left in (2, 1.5, 1, 0.5)]
    assert seen == [solid, 0, solid, 0]
    faded = chase(film(), frame((3, 0, 0), penalty_left=0.5)).astype(int)
    assert (faded[370:400, 300:315, 0] > faded[370:400, 300:315, 2]).mean() > 0.3


def test_the_camera_glides_to_a_car_that_is_put_back_but_jumps_on_a_cut(film, frame):
    before, after = frame((3, 0.6, 0.8)), frame((3, 0.2, 0))
    settled, camera = chase(film(), after), ChaseCamera(film(), 0)
    camera.render(before)
    errors = [difference(camera.render(after), settled) for _ in range(45)]
    assert errors[0] > errors[10] > 0.5 > errors[-1]
    assert np.array_equal(camera.render(frame((3, 0.6, 0.8), cut=True)), chase(film(), before))


def test_the_camera_turns_the_short_way_round(film, frame):
    camera = ChaseCamera(film(), 0)
    first = camera.render(frame((3, 0, math.pi - 0.001)))
    assert difference(camera.render(frame((3, 0, -math.pi + 0.001))), first) < 0.5


def test_the_road_is_where_the_track_says(straight):
    lens = Lens((1.0, 0.0, 1.0), 0.0, 0.6, 505.0)
    picture = landscape(straight, lens)
    dash = 20 * 8 / 78 + 0.025
    points = np.array([(dash, 0), (2, 0.31), (2, 0.34), (2, -0.39), (2, -0.41)])
    *road, grass = (picture[row, column] for column, row in lens.pixels(points).astype(int))
    np.testing.assert_allclose(road, [DASH_RGB, ROAD_RGB, LINE_RGB, LINE_RGB], atol=3)
    assert grass.argmax() == 1


def test_distant_dashes_do_not_shimmer(straight):
    """Seen from 7 to 8 m, a dash is much shorter than a pixel, so moving along them must change little."""
    lenses = [Lens((x, 0.0, 0.5), 0.0, 0.3, 505.0) for x in np.linspace(0, 0.1, 6)]
    far, near = lenses[0].pixels(np.array([(7.6, 0), (6.6, 0)]))[:, 1].astype(int)
    reds = np.array([landscape(straight, lens)[far:near, 320, 0] for lens in lenses])
    assert reds.min() > ROAD_RGB[0] + 30
    assert np.ptp(reds, axis=0).max() < 50


def test_the_top_view_has_x_to_the_right_and_y_up(film, frame):
    picture = TopCamera(film("ab")).render(frame((4, 0, 0), (7, 0.3, 0)))
    scale = 640 / 10.2  # the field and a margin
    assert paint(picture, RED).mean(axis=0) == pytest.approx((240, 320), abs=3)
    assert paint(picture, BLUE).mean(axis=0) == pytest.approx((240 - 0.3 * scale, 320 + 3 * scale), abs=4)


def test_a_car_can_be_found_on_a_very_large_field(film, frame, ring):
    vast = Track("vast", ring.rows + 23 * np.tile(ring.centre, 3))
    race, scene = film(track=vast), frame((48, 0, math.pi / 2))
    assert len(paint(TopCamera(race).render(scene), RED)) > 30
    assert len(paint(chase(race, scene), RED)) > 500
