import json
from pathlib import Path

import pytest

from racecar_rl.errors import InputError
from racecar_rl.settings.actions import ContinuousActions
from racecar_rl.settings.metadata import DEFAULT_METADATA, parse_metadata, read_metadata
from racecar_rl.settings.resolve import resolve_training
from racecar_rl.settings.sensors import LidarConfig
from support.data import shared_files

BARE = {"action_space": [{"steering_angle": 10, "speed": "1.5", "index": 7}]}
CAMERA = BARE | {"sensor": ["FRONT_FACING_CAMERA"]}
SECTORS = BARE | {"sensor": ["LEFT_CAMERA", "DISCRETIZED_SECTOR_LIDAR"]}
RANGES = {"steering_angle": {"low": -20, "high": 25}, "speed": {"low": 1, "high": 3}}
CONTINUOUS = CAMERA | {"action_space": RANGES, "action_space_type": " Continuous "}


def test_the_default_is_the_benchmark_file():
    assert read_metadata(Path(__file__).parents[2] / "benchmarks" / "two_speeds.json") == DEFAULT_METADATA


@pytest.mark.parametrize(
    ("data", "version", "sensor"),
    [
        (BARE, 1, "observation"),
        (CAMERA, 2, "FRONT_FACING_CAMERA"),
        (CAMERA | {"version": 1}, 1, "observation"),
        (CAMERA | {"version": "4.0"}, 4, "FRONT_FACING_CAMERA"),
    ],
)
def test_the_version_and_the_sensor_imply_each_other(data, version, sensor):
    metadata = parse_metadata(data, "m.json")
    assert (metadata.version, metadata.sensors) == (version, (sensor,))
    assert metadata.actions.choices == ((10, 1.5),)


def test_lidar_config_applies_only_to_its_sensor():
    config = {"lidar_config": {"num_sectors": "16", "clipping_dist": 50}}
    metadata = parse_metadata(SECTORS | config, "m.json")
    assert metadata.lidar == LidarConfig(16, 8, 12.0)
    assert parse_metadata(metadata.to_json(), "copy") == metadata
    notes = []
    assert "lidar_config" not in parse_metadata(CAMERA | config, "m.json", notes).to_json()
    assert notes == ["m.json: lidar_config has no effect."]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([], "must be a JSON object"),
        ({"actionspace": [1]}, "action_space is missing. Is actionspace"),
        (BARE | {"version": 3}, "sensor is missing"),
        (CAMERA | {"version": 9}, "version cannot be 9"),
        (BARE | {"sensor": ["STEREO_CAMERA"]}, "Did you mean STEREO_CAMERAS"),
        (BARE | {"sensor": ["LIDAR"]}, "exactly one of"),
        (BARE | {"sensor": ["LEFT_CAMERA", "LIDAR", "SECTOR_LIDAR"]}, "at most one of"),
        (BARE | {"training_algorithm": "SAC"}, "needs a continuous"),
        (BARE | {"action_space_type": "continuous"}, "is a list of actions"),
        ({"action_space": RANGES}, 'must be "continuous"'),
        ({"action_space": [{"steering_angle": 0, "speed": "fast"}]}, r"action_space\[0\]: speed .*'fast'"),
        ({"action_space": BARE["action_space"] * 1001}, "limit is 1,000"),
        (CONTINUOUS | {"action_space": RANGES | {"speed": {"low": 2, "high": 2}}}, "speed: low .* below"),
        (SECTORS | {"lidar_config": {"num_sectors": 7}}, "must divide 64"),
    ],
)
def test_wrong_metadata_is_refused_with_the_cause(data, message):
    with pytest.raises(InputError, match=f"m.json.*{message}"):
        parse_metadata(data, "m.json")


def test_the_algorithm_flag_and_the_metadata_end_up_agreeing(write):
    sac = write("sac.json", CONTINUOUS | {"training_algorithm": "sac"})
    for flags, algorithm in [
        ({"model_metadata": sac}, "sac"),
        ({"model_metadata": sac, "algorithm": "ppo"}, "ppo"),
        ({"algorithm": "SAC"}, "sac"),
    ]:
        resolved = resolve_training(flags)
        assert resolved.settings.algorithm == resolved.metadata.algorithm == algorithm
        assert isinstance(resolved.metadata.actions, ContinuousActions)
    with pytest.raises(InputError, match="is discrete"):
        resolve_training({"model_metadata": write("ppo.json", CAMERA), "algorithm": "sac"})


@pytest.mark.parametrize("path", shared_files("configs/model_metadata/*.json"))
def test_real_files_keep_their_values(path):
    written, resolved = json.loads(path.read_text()), resolve_training({"model_metadata": path})
    ours = resolved.metadata.to_json()
    if isinstance(written["action_space"], list):
        for action in written["action_space"]:
            action.pop("index", None)
    assert all(ours[key] == written[key] for key in ours.keys() & written.keys() - {"version"})
    assert resolved.metadata.version == float(written.get("version", 2 if "sensor" in written else 1))
    assert parse_metadata(ours, "copy") == resolved.metadata
    assert not any("unknown" in note for note in resolved.notes)
