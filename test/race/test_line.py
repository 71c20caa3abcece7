import json
import math
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from pytest import approx

from racecar_rl.errors import InputError
from racecar_rl.race.line import OVERHANG, Car, minimum_time_line
from racecar_rl.settings.metadata import DEFAULT_METADATA, read_metadata
from racecar_rl.sim.car import SUBSTEP, SUBSTEPS, _follow, car_model, drive
from racecar_rl.sim.conditions import NOMINAL
from racecar_rl.track.load import load_track
from support.commands import in_process
from support.tracks import from_centre, straight


def ring(radius, width):
    turn = np.linspace(0, 2 * math.pi, 200, endpoint=False)
    return from_centre(radius * np.column_stack([np.cos(turn), np.sin(turn)]), width)


@pytest.mark.parametrize(
    ("top_speed", "speed"), [(4.0, math.sqrt(3.74 * (2.5 - OVERHANG))), (1.5, 1.5 * 0.993)]
)
def test_round_a_ring_it_hugs_the_inside_at_the_limit_of_grip_or_speed(top_speed, speed):
    line = minimum_time_line(ring(3.0, 1.0), Car("deepracer-v5", speed=(0.1, top_speed)))
    assert np.hypot(*line.points.T) == approx(2.5 - OVERHANG, abs=0.01)
    assert line.seconds == approx(2 * math.pi * (2.5 - OVERHANG) / speed, rel=0.003)


def test_after_a_slow_bend_it_does_not_overshoot_the_top_speed():
    line = minimum_time_line(load_track("harbour"), Car("deepracer-v6", speed=(1.0, 2.5)))
    assert line.speeds.min() < 1.9 and line.speeds.max() <= 2.5


def misses(name, drive_through):
    """Metres off the line after 48 sub-steps of its commands alone, from each of several stations."""
    line, (model,) = (
        minimum_time_line(load_track("harbour"), Car(name)),
        car_model(name)[None].view(np.recarray),
    )
    clock, path = np.cumsum(line.durations) - line.durations, line.points @ (1, 1j)
    for start in range(5, len(path) - 30, 9):
        before, after = path[start] - path[start - 1], path[start + 1] - path[start]
        heading, turned = np.angle(before + after), np.angle(after / before)
        origin = path[start] + model.pivot * np.exp(1j * heading)
        car = SimpleNamespace(x=origin.real, y=origin.imag, yaw=heading, speed=line.speeds[start])
        car.steering = line.angles[start - 1 : start + 1].mean()
        car.yaw_rate = turned / line.durations[start - 1 : start + 1].mean()
        car.slide = car.yaw_rate * model.pivot
        times = clock[start] + SUBSTEP * (np.arange(48) + 0.5)
        steering = np.interp(times, clock, line.commands[:, 0])
        speed = np.interp(times, clock + line.durations / 2, line.commands[:, 1])
        drive_through(car, model, np.column_stack([steering, speed]))
        reached = complex(car.x, car.y) - model.pivot * np.exp(1j * car.yaw)
        yield abs(reached - np.interp(clock[start] + 48 * SUBSTEP, clock, path))


@pytest.mark.parametrize("name", ["deepracer-v4", "deepracer-v5"])
def test_its_commands_drive_an_older_car_along_it(name):
    def by_substeps(car, model, commands):
        for steering, speed in commands:
            _follow(car, model, steering, speed, model.grip)

    assert max(misses(name, by_substeps)) < 0.04


@pytest.mark.filterwarnings("ignore:overflow encountered")  # uncompiled, a random stream wraps round noisily
def test_its_commands_drive_todays_car_near_it():
    """The line is that of the bicycle that sums the car up, so it cannot be exact."""
    (smooth,) = NOMINAL.copy().view(np.recarray)
    smooth.shake = 0

    def by_steps(car, model, commands):
        for steering, speed in commands.reshape(-1, SUBSTEPS, 2).mean(axis=1):
            command = SimpleNamespace(steering=steering, speed=speed)
            drive(car, model, smooth, command, command)

    errors = list(misses("deepracer", by_steps))
    assert np.median(errors) < 0.15 and max(errors) < 0.4, errors


def test_what_has_no_flying_lap_is_refused():
    with pytest.raises(InputError, match="not a loop"):
        minimum_time_line(straight(), Car())
    with pytest.raises(InputError, match="No way round"):
        minimum_time_line(ring(0.6, 0.4), Car(speed=(3.9, 4.0)))


def test_the_command_writes_three_files_that_it_never_replaces_unasked(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = in_process("tracks", "line", "oval")
    table = np.genfromtxt(result["table"], delimiter=",", names=True)
    assert result["seconds"] - 0.15 < table["seconds"][-1] < result["seconds"]
    assert Image.open(result["picture"]).size == (1280, 960)
    speeds = [speed for _, speed in read_metadata(result["model_metadata"]).actions.choices]
    assert min(speeds) < table["speed"].min() and max(speeds) == approx(table["speed"].max(), abs=0.25)
    with pytest.raises(InputError, match="give --out"):
        in_process("tracks", "line", "oval")


def test_no_driven_flying_lap_beats_it(tmp_path):
    actions = [{"steering_angle": angle, "speed": speed} for angle, speed in ((-30, 0.7), (30, 2.0))]
    (metadata := tmp_path / "model_metadata.json").write_text(
        json.dumps(DEFAULT_METADATA.to_json() | {"action_space": actions})
    )
    limit = in_process("tracks", "line", "harbour", "--model-metadata", metadata, "--out", tmp_path)[
        "seconds"
    ]
    race = in_process("evaluate", "pretrained", "--continuous", "--out", tmp_path / "race")
    assert limit < race["cars"][0]["summary"]["best_lap_seconds"] < 1.25 * limit
