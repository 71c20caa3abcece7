import numpy as np
import pytest

from racecar_rl.race.status import Status
from racecar_rl.sim.appearance import CAR_RGB
from racecar_rl.sim.interface import POSE
from racecar_rl.track.track import Track
from racecar_rl.video.frame import CAR_ON_FILM, Film, Frame


@pytest.fixture(scope="session")
def straight():
    """An open track of 8 m along the x axis."""
    x, y = np.linspace(0, 8, 41), np.zeros(41)
    return Track("straight", np.column_stack([x, y, x, y + 0.4, x, y - 0.4]))


@pytest.fixture(scope="session")
def ring():
    """An anticlockwise circle of radius 2 m round the origin, which starts at (2, 0)."""
    angles = np.arange(121) % 120 * 2 * np.pi / 120
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    return Track("ring", np.hstack([2 * circle, 1.6 * circle, 2.4 * circle]))


@pytest.fixture
def film(straight):
    def make(names=("Racer",), objects=(), track=straight):
        return Film(track, "Time trial evaluation", 3, tuple(names), tuple(CAR_RGB)[: len(names)], objects)

    return make


@pytest.fixture
def frame():
    def make(*poses, objects=(), view=b"", cut=False, **fields):
        """Cars at poses of (x, y, yaw), with any other fields of CAR_ON_FILM."""
        cars = np.zeros(len(poses), CAR_ON_FILM)
        cars[["x", "y", "yaw"]] = list(poses)
        usual = {"lap": 1, "best_lap": np.nan, "position": np.arange(len(poses)) + 1}
        for name, value in (usual | {"status": Status.IN_PROGRESS} | fields).items():
            cars[name] = value
        return Frame(cars, np.array(list(objects), POSE), (view,) * len(poses), cut)

    return make
