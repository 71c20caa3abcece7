import numpy as np
import pytest
from PIL import Image

from racecar_rl.policy.embedding import can_embed
from racecar_rl.policy.runner import OnnxPolicy
from racecar_rl.settings.sensors import Sensor
from racecar_rl.store.lookup import BUNDLED, CAREFUL, find_model
from racecar_rl.track.load import worlds_folder
from support.commands import in_process, train
from support.data import shared_data

LEFT_BENDS = ("sim_160x120_000", "sim_160x120_505", "sim_160x120_707", "sim_640x480_3")
"""DeepRacer's own frames in which the car is in a bend (model-labelled). None has a right one."""


def race(*arguments):
    return in_process("evaluate", *arguments)["cars"][0]["summary"]


@pytest.mark.parametrize("name", BUNDLED)
def test_it_is_small(name):
    assert (worlds_folder() / f"{name}.onnx").stat().st_size <= 2_000_000


@pytest.mark.parametrize("direction", ["--reverse", "--no-reverse"])
def test_it_laps_tracks_that_it_never_saw(tmp_path, direction):
    """It often fails on a narrow road with elbows one after another, such as random:1000."""
    options = direction, "--spread-starts", "--trials", 2, "--resets", 0, "--out", tmp_path
    tracks = ["old_town", *(f"random:{seed}" for seed in range(1000, 1007))]
    clean = [race("pretrained", "--track", track, *options)["clean"] for track in tracks]
    assert sum(clean) >= 12, clean


@pytest.mark.parametrize("kind", ["HEAD_TO_BOT", "OBJECT_AVOIDANCE"])
def test_a_first_race_needs_no_run_and_passes_what_is_in_the_way(tmp_path, monkeypatch, caplog, kind):
    monkeypatch.chdir(tmp_path)
    laps = race("--race-type", kind, "--trials", 40)
    assert "never trained" not in caplog.text
    assert laps["clean"] >= 34
    assert laps["median_lap_seconds"] < 25  # behind a bot, a lap would take over a minute


def test_the_careful_one_fits_deepracers_own_network():
    assert can_embed(find_model(CAREFUL, "best").checkpoint.model.manifest, shallow=False)


@pytest.mark.parametrize("name", LEFT_BENDS)
def test_it_steers_into_deepracers_bends_and_their_mirror_images(name):
    frame = Image.open(shared_data(f"frames/{name}.png")).resize((160, 120), Image.Resampling.BILINEAR)
    grey = np.array(frame.convert("L"))[..., None]
    policy = OnnxPolicy(find_model("pretrained", "best").checkpoint.model)
    left, right = policy.act({Sensor.CAMERA: np.stack([grey, grey[:, ::-1]])}).controls[:, 0]
    assert right < 0 < left


def test_it_is_a_parent_that_laps_from_the_start(tmp_path):
    assert train(tmp_path / "run", "--from", "pretrained", "--steps", 1)["evaluation"]["mean_progress"] > 90
