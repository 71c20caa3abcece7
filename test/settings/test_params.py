import pytest
import yaml

from racecar_rl.errors import InputError
from racecar_rl.settings.metadata import DEFAULT_SAC_METADATA
from racecar_rl.settings.params import params_yaml
from racecar_rl.settings.resolve import resolve_evaluation, resolve_training
from support.data import shared_data, shared_files

RUN_ENV = """\
export DR_WORLD_NAME="oval"  # easy
DR_RACE_TYPE=TIME_TRIAL
DR_CAR_NAME=Smith, Jo
DR_DISPLAY_NAME=${DR_CAR_NAME}
DR_CAR_COLOR=red
DR_LOCAL_S3_MODEL_PREFIX=mine/$DR_WORLD_NAME
DR_EVAL_OPP_S3_MODEL_PREFIX=theirs
DR_EVAL_OPP_DISPLAY_NAME='$5 car'
DR_EVAL_MAX_RESETS= # unset
DR_TRAIN_REVERSE_DIRECTION=True
DR_OA_NUMBER_OF_OBSTACLES=6
DR_H2B_NUMBER_OF_BOT_CARS=2
"""


@pytest.fixture
def train(write):
    return lambda text, **flags: resolve_training({"params": write("params", text), **flags})


@pytest.fixture
def race(write):
    return lambda text, **flags: resolve_evaluation({"params": write("params", text), **flags})


def alone(resolve, path):
    """Without the reward and the other files that it names, which are not among the samples."""
    files = {"reward": "progress", "model_metadata": "none", "hyperparameters": "none"}
    return resolve({"params": path} | (files if resolve is resolve_training else {}))


def holds(resolved, **expected):
    assert {field: getattr(resolved.settings, field) for field in expected} == expected


def test_each_job_takes_its_part_of_run_env(train, race):
    holds(train(RUN_ENV), track=("oval",), name="mine/oval", reverse=True, start_advance=0.05)
    holds(race(RUN_ENV), models=("mine/oval",), names=("Smith, Jo",), reverse=False, resets=0, trials=10)
    assert train(RUN_ENV).notes == (
        "params: DR_OA_NUMBER_OF_OBSTACLES, DR_H2B_NUMBER_OF_BOT_CARS have no effect.",
    )


def test_run_envs_objects_follow_the_race_type_in_force(train):
    holds(train(RUN_ENV), obstacles=0, bots=0)
    holds(train(RUN_ENV, race_type="OBJECT_AVOIDANCE"), obstacles=6, bots=0, random_obstacles=False)
    holds(train(RUN_ENV + "DR_RACE_TYPE=head_to_bot"), obstacles=0, bots=2)


def test_yamls_objects_appear_by_count_until_a_flag_changes_the_race(race):
    text = "RACE_TYPE: TIME_TRIAL\nNUMBER_OF_OBSTACLES: '4'\nNUMBER_OF_BOT_CARS: 0"
    holds(race(text), obstacles=4, bots=0)
    holds(race(text, race_type="HEAD_TO_BOT"), obstacles=0, bots=3, random_bots=True)
    holds(race(text, race_type="OBJECT_AVOIDANCE"), obstacles=4, bots=0)


def test_positions_override_the_files_count_but_not_a_flag(train):
    text = "NUMBER_OF_OBSTACLES: 9\nRANDOMIZE_OBSTACLE_LOCATIONS: true\nOBJECT_POSITIONS:\n- 0.2, +1"
    text += "\n- [0.5, -1]"
    holds(train(text), obstacles=2, random_obstacles=False, obstacle_positions=((0.2, 1), (0.5, -1)))
    holds(train(text, obstacles=5), obstacles=5, obstacle_positions=())


def test_head_to_model_adds_the_opponent(race):
    resolved = race(RUN_ENV, race_type="HEAD_TO_MODEL")
    holds(
        resolved, models=("mine/oval", "theirs"), names=("Smith, Jo", "$5 car"), colours=("Purple", "Orange")
    )


def test_names_and_colours_go_as_far_as_the_flagged_models(race):
    text = "MODEL_S3_PREFIX: [a, b]\nDISPLAY_NAME: [No, 007]\nCAR_COLOR: [Red, Blue]"
    holds(race(text, models="x"), names=("No",), colours=("Red",))
    holds(race(text, models="x,y,z"), names=("No", "007"))


def test_the_grid_gap_is_clamped(race):
    holds(race("START_POS_OFFSET: '2.5'"), grid_gap=1.0)


def test_the_direction_chooses_a_track_which_may_lie_beside_the_file(train, write):
    text = "WORLD_NAME: loop\nTRACK_DIRECTION_CLOCKWISE: "
    path = write("tracks/loop_cw.npy", b"")
    holds(train(text + "'True'"), track=(str(path),))
    holds(train(text + "false"), track=("loop_ccw",))


def test_a_parent_is_used_only_when_switched_on(train):
    text = RUN_ENV + "DR_LOCAL_S3_PRETRAINED_PREFIX=old\nDR_LOCAL_S3_PRETRAINED="
    holds(train(text + "True"), parent="old")
    holds(train(text + "False"), parent=None)


def test_a_folder_brings_run_env_and_the_files_that_it_names(write, tmp_path):
    write(
        "run.env",
        RUN_ENV + "DR_LOCAL_S3_REWARD_KEY=s3://bucket/elsewhere/reward.py\n"
        "DR_LOCAL_S3_MODEL_METADATA_KEY=a/m.json\nDR_LOCAL_S3_HYPERPARAMETERS_KEY=absent.json",
    )
    reward, metadata = write("custom_files/reward.py", ""), write("a/m.json", DEFAULT_SAC_METADATA.to_json())
    with pytest.raises(InputError, match=r"absent\.json, which is not found"):
        resolve_training({"params": tmp_path})
    resolved = resolve_training({"params": tmp_path, "hyperparameters": "none"})
    holds(resolved, reward=str(reward), model_metadata=metadata, algorithm="sac", hyperparameters=None)
    assert "absent" not in str(resolved.notes)


def test_unknown_keys_are_named(train):
    (note,) = train("DR_WORLD_NAME=oval\nDR_TRAIN_MIN_EVAL_TRIAL=2").notes
    assert note.endswith("Did you mean DR_TRAIN_MIN_EVAL_TRIALS?")


def test_domain_randomisation_is_turned_on_by_its_key(train):
    assert train("DR_ENABLE_DOMAIN_RANDOMIZATION=True").settings.randomise
    assert not train("DR_ENABLE_DOMAIN_RANDOMIZATION=False").settings.randomise


def test_workers_are_counted_by_key_or_by_their_files(train, write):
    write("worker-2.env", RUN_ENV)
    holds(train("NUM_WORKERS: '3'\nWORLD_NAME: oval"), workers=3)
    holds(train(RUN_ENV + "DR_TRAIN_MULTI_CONFIG=True"), workers=2, multi_config=True)
    holds(train(RUN_ENV + "DR_TRAIN_MULTI_CONFIG=False"), workers=1)


def test_training_without_a_world_says_which_track_it_takes(train):
    assert train("REVERSE_DIR: true").notes == ("params names no track, so harbour is used.",)
    assert train("REVERSE_DIR: true", track="oval").notes == ()


def test_run_env_is_never_run_and_never_sees_the_environment(train, tmp_path, monkeypatch):
    monkeypatch.setenv("TRACK", "oval")
    with pytest.raises(InputError, match=r"line 3: DR_WORLD_NAME uses \$TRACK, which no earlier line sets"):
        train("DR_RUN_ID=0\n\nDR_WORLD_NAME=$TRACK")
    holds(
        train(f"DR_UPLOAD_S3_PREFIX=$(touch {tmp_path}/ran)\nDR_WORLD_NAME=${{TRACK:-lagoon}}"),
        track=("lagoon",),
    )
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "must hold lines"),
        ("colour: red", "none of DeepRacer's parameters"),
        ("DR_WORLD_NAME=$(cat name)", "needs a shell"),
        ("DR_RUN_ID=0\nDR_WORLD_NAME='oval", "line 2: expected KEY=value"),
        ("WORLD_NAME: oval\n\tRACE_TYPE: F1", "line 2: not valid YAML"),
        ("EVAL_CHECKPOINT: newest", "EVAL_CHECKPOINT .*best, last or a number"),
        ("DONE_CONDITION: every", "DONE_CONDITION .*'any' or 'all'"),
        ("IS_CONTINUOUS: maybe", "IS_CONTINUOUS .*true or false"),
        ("MODEL_S3_PREFIX: [a, b]\nCAR_COLOR: Red", "MODEL_S3_PREFIX has 2, CAR_COLOR has 1"),
        ("LOWER_LANE_CHANGE_TIME: 9", r"LOWER_LANE_CHANGE_TIME \(9.0\) must not be above"),
    ],
)
def test_a_wrong_file_is_refused_with_the_cause(race, text, message):
    with pytest.raises(InputError, match=f"params.*{message}"):
        race(text)


@pytest.mark.parametrize("resolve", [resolve_training, resolve_evaluation])
@pytest.mark.parametrize("path", shared_files("configs/run_env/*") + shared_files("configs/params/*"))
def test_real_files_are_understood_and_can_be_written_back(resolve, path, write):
    resolved = alone(resolve, path)
    assert not any("unknown" in note for note in resolved.notes)
    assert resolve(resolved.settings.model_dump(mode="json", by_alias=True)).settings == resolved.settings
    written = params_yaml(resolved.settings)
    assert params_yaml(resolve({"params": write("copy.yaml", yaml.safe_dump(written))}).settings) == written


@pytest.mark.parametrize(
    ("resolve", "name", "expected"),
    [
        (resolve_training, "run_env/drfc_template.run.env", {"track": ("reinvent_base",), "obstacles": 0}),
        (resolve_evaluation, "run_env/drfc_template.run.env", {"names": ("FastCar",), "resets": 100}),
        (
            resolve_training,
            "run_env/spot_default.run.env",
            {"name": "training/reInvent2019_track/first-model"},
        ),
        (resolve_training, "run_env/spot_multitrack.run.env", {"max_steps_per_iteration": 10000}),
        (resolve_training, "params/training_sample.yaml", {"track": ("Vegas_track",), "change_start": True}),
        (resolve_training, "params/training_object_avoidance_console.yaml", {"obstacles": 5}),
        (resolve_evaluation, "params/evaluation_template.yaml", {"track": None, "models": (), "trials": 5}),
        (resolve_evaluation, "params/evaluation_leaderboard_console.yaml", {"off_track_penalty": 3.0}),
    ],
)
def test_real_files_give_their_values(resolve, name, expected):
    holds(alone(resolve, shared_data(f"configs/{name}")), **expected)
