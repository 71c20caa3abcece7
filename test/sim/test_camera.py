import itertools
import math
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from pytest import approx

from racecar_rl.parallel import threads
from racecar_rl.settings.sensors import Sensor
from racecar_rl.sim import camera, optics
from racecar_rl.sim.conditions import NOMINAL
from racecar_rl.sim.interface import COMMAND, POSE, CarSpec, Mode, Scene, Shape
from racecar_rl.sim.motion import motion_of
from racecar_rl.sim.scenery import pack_scenery
from racecar_rl.track.load import load_track
from support.contract import ROAD
from support.data import shared_data
from support.tracks import straight

ROAD_RGB, LINE, DASH, GRASS = (41, 55, 72), (216, 215, 211), (217, 130, 0), (106, 151, 116)
FOCAL, PITCH = 504.7, 0.2375


def pixel(ahead, left, up=0.0, camera=(0.143, 0.1318, PITCH)):
    """The row and column, at 640 by 480, of a point in the car's frame."""
    ahead, up = ahead - camera[0], up - camera[1]
    cos, sin = math.cos(camera[2]), math.sin(camera[2])
    depth = ahead * cos - up * sin
    return 240 - FOCAL * (ahead * sin + up * cos) / depth, 320 - FOCAL * left / depth


def colour_at(image, *point, **camera):
    return tuple(image[tuple(map(int, pixel(*point, **camera)))].tolist())


@pytest.fixture
def photo(stage_with):
    """From a car at (1, 0) unless told otherwise. Objects are a shape and a pose."""

    def photo(*objects, sensor=Sensor.COLOUR, car="deepracer", road=ROAD, **pose):
        shapes = tuple(shape for shape, _ in objects)
        stage = stage_with(tracks=(road,), cars=(CarSpec(car, (sensor,)),), objects=shapes)
        stage.objects[:] = [place for _, place in objects]
        return stage.place(**pose).observations[0][sensor][0]

    return photo


def test_far_ground_ends_at_the_horizon_on_row_29(photo):
    column = photo(sensor=Sensor.CAMERA, road=straight(60), y=0.9)[:, 80, 0]
    assert np.flatnonzero(column != 133).max() in (28, 29)


def test_the_ground_has_deepracers_colours_where_a_pinhole_puts_them(photo):
    image = photo(y=0.2)
    lefts = {0.31: GRASS, 0.29: LINE, 0.234: LINE, 0.214: ROAD_RGB, -0.31: ROAD_RGB}
    assert {left: colour_at(image, 0.8, left) for left in lefts} == lefts
    dashes = [colour_at(image, x, -0.2) for x in np.arange(0.5, 0.908, 0.001)]
    assert dashes.count(DASH) / len(dashes) == approx(0.5, abs=0.06)
    assert colour_at(image, 9.9, 0, 0.5) == (14, 28, 31)


@pytest.mark.parametrize(
    ("number", "x", "y", "yaw"),
    [(1, 5.307, 0.590, 0.030), (2, 4.947, 2.936, 2.778), (3, 1.316, 1.272, -1.114)],
)
def test_the_view_matches_deepracers_own_frames(photo, number, x, y, yaw):
    """Each frame's camera pose was fitted. Version 2's mount is the control.

    The frames are from DeepRacer's earlier simulator, whose colours a track without a look has.
    """
    track = replace(load_track(str(shared_data("tracks/reinvent_base.npy"))), look="")
    real = Image.open(shared_data(f"frames/sim_640x480_{number}.png")).convert("L").reduce(4)
    pose = {"x": x - 0.143 * math.cos(yaw), "y": y - 0.143 * math.sin(yaw), "yaw": yaw}
    ours, control = (
        np.abs(
            photo(sensor=Sensor.CAMERA, car=car, road=track, **pose)[..., 0] - np.array(real, float)
        ).mean()
        for car in ("deepracer-v3", "deepracer-v2")
    )
    assert ours < 6 < control  # mean grey levels


def test_grey_is_weighted_as_deepracer_weights_it(photo):
    assert photo(sensor=Sensor.CAMERA, y=0.25)[-1, 80].tolist() == [52]
    assert photo(sensor=Sensor.STEREO, y=0.25)[-1, 80].tolist() == [53, 53]


@pytest.mark.parametrize(
    ("car", "camera"),
    [("deepracer", (0.143, 0.1318, PITCH)), ("deepracer-v2", (0.2, 0.164, math.radians(15)))],
)
def test_a_box_ahead_and_to_the_left_lands_on_its_pixels(photo, car, camera):
    rows, columns = np.nonzero((photo((Shape.BOX, (2.2, 0.3, 0)), car=car) != photo(car=car)).any(2))
    corners = np.array([pixel(*at, camera) for at in itertools.product((1, 1.4), (0.15, 0.45), (0, 0.25))])
    assert columns.max() < 320
    assert [rows.min(), columns.min()] == approx(corners.min(axis=0), abs=1.5)
    assert [rows.max() + 1, columns.max() + 1] == approx(corners.max(axis=0), abs=1.5)


def test_the_left_camera_comes_first_and_sees_things_further_right(photo):
    box = photo((Shape.BOX, (1.8, 0, 0)), sensor=Sensor.COLOUR_STEREO) != photo(sensor=Sensor.COLOUR_STEREO)
    left, right = (np.flatnonzero(box[118, :, eye].any(axis=1)).mean() for eye in (slice(3), slice(3, 6)))
    assert left - right == approx(pixel(0.6, -0.03, 0.1318)[1] - pixel(0.6, 0.03, 0.1318)[1], abs=1)


def test_the_nearer_body_hides_the_further_in_either_order(photo):
    box, far_car, near_car = (Shape.BOX, (2.5, 0, 0)), (Shape.CAR, (3.5, 0, 0)), (Shape.CAR, (1.8, 0, 0))
    for objects in itertools.permutations([box, far_car]):
        assert np.array_equal(photo(*objects), photo(box))
    for objects in itertools.permutations([box, near_car]):
        assert colour_at(photo(*objects), 0.64, 0, 0.08) == colour_at(photo(near_car), 0.64, 0, 0.08)


def test_racers_see_each_other_in_their_colours_but_not_themselves(stage_with, photo):
    stage = stage_with(
        cars=tuple(CarSpec(sensors=(Sensor.COLOUR,), colour=colour) for colour in ("Red", "Blue"))
    )
    red, blue = (seen[Sensor.COLOUR][0] for seen in stage.place(x=[1, 2], yaw=[0, math.pi]).observations)
    assert [np.argmax(colour_at(image, 0.84, 0, 0.08)) for image in (red, blue)] == [2, 0]
    assert np.array_equal(stage.place(x=[1, 0]).observations[0][Sensor.COLOUR][0], photo())


def test_a_box_beside_or_behind_the_camera_covers_just_the_rays_that_meet_it(stage_with):
    stage = stage_with(worlds=400, cars=(CarSpec(sensors=(Sensor.CAMERA,)),), objects=(Shape.BOX,))
    stage.objects["x"] = -50
    empty = stage.place(5 - 0.143, 0.25).observations[0][Sensor.CAMERA][0]
    boxes = np.random.default_rng(0).uniform((-0.4, -0.45, -math.pi), (0.4, 0.45, math.pi), (400, 3))
    stage.objects[:, 0] = [(5 + x, 0.25 + y, yaw) for x, y, yaw in boxes]
    images = stage.place(5 - 0.143, 0.25).observations[0][Sensor.CAMERA]

    down, right = np.meshgrid(np.arange(120) - 59.5, np.arange(160) - 79.5, indexing="ij")
    level = FOCAL / 4 * math.cos(PITCH) - down * math.sin(PITCH) - 1j * right
    rise = -FOCAL / 4 * math.sin(PITCH) - down * math.cos(PITCH)
    for image, (x, y, yaw) in zip(images, boxes, strict=True):
        eye, ray = -(x + 1j * y) * np.exp(-1j * yaw), level * np.exp(-1j * yaw)
        axes = ((eye.real, ray.real, 0.2), (eye.imag, ray.imag, 0.15), (0.1318 - 0.125, rise, 0.125))
        enter = np.max([-start / step - half / np.abs(step) for start, step, half in axes], axis=0)
        leave = np.min([-start / step + half / np.abs(step) for start, step, half in axes], axis=0)
        hit = (enter > 0) & (enter < leave)
        drawn = np.isin(image[..., 0], (170, 139, 108))
        assert ((drawn != hit) & (hit | (image != empty)[..., 0])).sum() < 20, (x, y, yaw)


@pytest.mark.parametrize(
    ("full", "pooled"), [(Sensor.CAMERA, Sensor.POOLED_CAMERA), (Sensor.STEREO, Sensor.POOLED_STEREO)]
)
def test_the_pooled_image_is_close_to_the_full_frame_pooled(stage_with, full, pooled):
    track = load_track("harbour")
    stage = stage_with(
        tracks=(track,), worlds=60, cars=(CarSpec(sensors=(full, pooled)),), objects=(Shape.BOX,)
    )
    here, ahead = (track.points_at(np.linspace(0, 20, 60) + offset).T[..., None] for offset in (0, 1))
    stage.objects["x"], stage.objects["y"] = ahead[2:4]
    (seen,) = stage.place(*here[:2], np.arctan2(*(ahead - here)[1::-1])).observations
    error = seen[pooled] - seen[full][:, 32:].reshape(60, 22, 4, 40, 4, -1).mean(axis=(2, 4))
    assert np.abs(error).mean() < 2.2
    assert abs(error.mean()) < 0.3


@pytest.mark.parametrize("model", ["deepracer-v2", "deepracer"])
def test_no_view_from_a_wall_or_corner_reads_outside_the_ground(stage_with, model):
    """Beyond a field's texture lie those of the other tracks, so what is drawn must not depend on them."""
    yaws = [*np.arange(-4, 4) * math.pi / 4, *np.linspace(-3, 3, 14)]
    x, y, yaw = np.array(list(itertools.product((-99, 5, 99), (-99, 0, 99), yaws))).T[..., None]
    car, views = CarSpec(model, (Sensor.STEREO, Sensor.POOLED_STEREO)), []
    for tracks, track in (((ROAD,), 0), ((straight(3), ROAD, straight(3)), 1)):
        views.append(
            stage_with(tracks=tracks, worlds=len(x), cars=(car,)).place(x, y, yaw, track).observations[0]
        )
    assert all(np.array_equal(views[0][sensor], views[1][sensor]) for sensor in car.sensors)
    outwards = ((y == 99) & (np.abs(yaw - math.pi / 2) < 0.5))[:, 0]
    assert set(np.unique(views[0][Sensor.STEREO][outwards])) <= {2, 14, 20, 24, 134}, "walls and grass"


def scattered(stage_with, track, worlds, sensors, **scene):
    """What cars see from all over a field, with a box somewhere ahead of each."""
    stage = stage_with(
        tracks=(track,), worlds=worlds, cars=(CarSpec(sensors=sensors),), objects=(Shape.BOX,), **scene
    )
    limits = (*track.field[:2], -math.pi), (*track.field[2:], math.pi)
    x, y, yaw = np.random.default_rng(1).uniform(*limits, (worlds, 3)).T[..., None]
    stage.objects["x"], stage.objects["y"] = x + np.cos(yaw), y + np.sin(yaw)
    return stage, lambda: stage.place(x, y, yaw).observations[0]


def test_filling_plain_runs_changes_no_pixel(stage_with, monkeypatch):
    track = load_track("harbour")
    filled = scattered(stage_with, track, 300, (Sensor.CAMERA,))[1]()
    assert (optics._clearances((track,), NOMINAL.tobytes()) > 8).mean() > 0.5
    monkeypatch.setattr(optics, "_clearances", lambda tracks, _: np.zeros_like(optics._texels(tracks)))
    interpolated = scattered(stage_with, track, 300, (Sensor.CAMERA,))[1]()
    assert np.array_equal(filled[Sensor.CAMERA], interpolated[Sensor.CAMERA])


def test_walls_filled_in_spans_are_those_that_each_ray_meets(stage_with):
    track = load_track("oval")
    spans = scattered(stage_with, track, 100, (Sensor.CAMERA,))[1]()[Sensor.CAMERA]
    stage, place = scattered(stage_with, track, 100, (Sensor.CAMERA,), randomise=True)
    place()
    saved = stage.simulator.save(stage.name)
    saved["conditions"][:] = NOMINAL
    stage.simulator.restore(stage.name, saved)
    rays = stage.step(Mode.HOLD).observations[0][Sensor.CAMERA]
    assert (spans != rays)[:, :30].mean() < 1e-4


@pytest.mark.parametrize("randomise", [False, True])
def test_any_number_of_threads_draws_the_same_and_pooled_images_take_one(stage_with, monkeypatch, randomise):
    views, used = [], []
    monkeypatch.setattr(camera, "share_out", lambda *job: (used.append(job[-1]), threads.share_out(*job)))
    monkeypatch.setattr(camera, "_BYTES_PER_SHARE", 1000)
    for cores in (1, 3):
        monkeypatch.setattr(threads, "usable_cores", lambda cores=cores: cores)
        views.append(
            scattered(stage_with, ROAD, 50, (Sensor.STEREO, Sensor.POOLED_CAMERA), randomise=randomise)[1]()
        )
    assert used == [1, 1, 3, 1]
    assert all(np.array_equal(views[0][sensor], views[1][sensor]) for sensor in views[0])


@pytest.mark.parametrize("randomise", [False, True])
def test_a_lost_car_sees_no_ground(stage_with, randomise):
    """A step refuses such poses, but a damaged save or a diverged policy on a GPU could bring one."""
    wild = (math.nan, math.inf, -math.inf, 1e300, -1e9)
    poses = [(x, 0, 0) for x in wild] + [(5, y, 0) for y in wild] + [(5, 0, yaw) for yaw in wild[:3]]
    bodies = np.array([[pose, (5.5, 0, 0)] for pose in poses], POSE)
    scene = Scene((ROAD,), len(poses), objects=(Shape.BOX,), randomise=randomise)
    motion, commands = motion_of(scene), np.zeros((len(poses), 1), COMMAND)
    for sensor in (Sensor.CAMERA, Sensor.POOLED_CAMERA):
        eye = camera.Camera(sensor, 0, motion.models[0], scene, pack_scenery(scene), motion)
        images = eye.sense(commands, np.zeros(len(poses), np.int64), bodies)
        assert not np.isin(images, (52, 133, 214)).any(), "road, grass and line"
