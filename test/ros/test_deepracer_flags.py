import pytest

from racecar_rl.errors import InputError
from racecar_rl.ros.deepracer_flags import read_flags, with_deepracer_defaults
from racecar_rl.settings.resolve import resolve_evaluation


def settings_of(line, **parameters):
    return resolve_evaluation(with_deepracer_defaults(read_flags(line.split(), parameters))).settings


def test_every_flag_is_understood(caplog):
    settings = settings_of(
        "--s3_bucket a b --s3_prefix x y/z --aws_region r --number_of_trials 4 --local_model_directory d "
        "--number_of_resets 7 --penalty_seconds 1.5 --job_type evaluation --is_continuous True "
        "--race_type HEAD_TO_MODEL --off_track_penalty 3 --collision_penalty 4 --preset p"
    )
    assert (settings.models, settings.race_type, settings.continuous) == (
        ("a/x", "b/y/z"),
        "HEAD_TO_MODEL",
        True,
    )
    assert (settings.trials, settings.resets) == (4, 7)
    assert (settings.bot_penalty, settings.off_track_penalty, settings.collision_penalty) == (1.5, 3, 4)
    assert "--preset, --local_model_directory have no effect" in caplog.text


def test_a_bucket_is_a_folder_until_s3_is_asked_for():
    line = "--s3_bucket a s3://b --s3_prefix /x y --aws_region eu-west-1"
    assert settings_of(line).models == ("a/x", "s3://b/y")
    for settings in (settings_of(line, storage="S3"), settings_of(f"{line} --storage s3")):
        assert (settings.models, settings.aws_region) == (("s3://a/x", "s3://b/y"), "eu-west-1")


def test_the_defaults_are_deepracers_and_false_means_false():
    settings = settings_of("--is_continuous false")
    assert (settings.trials, settings.resets, settings.checkpoint, settings.seed) == (10, 0, "best", 0)
    assert (settings.continuous, settings.mercy, settings.done_condition) == (False, False, "any")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--s3_bucket a b --s3_prefix x", "--s3_bucket has 2 items and --s3_prefix has 1"),
        ("--is_continuous perhaps", "--is_continuous cannot be 'perhaps'"),
        ("--number_of_trials 0", "--number_of_trials cannot be"),
        ("--number_of_trials 1 --number_of_trials=2", "--number_of_trials is given more than once"),
        ("--colour red", "Unrecognized arguments: --colour"),
        ("--number_of_t 3", "Unrecognized arguments: --number_of_t"),
    ],
)
def test_a_bad_flag_is_named(line, message):
    with pytest.raises(InputError, match=message):
        settings_of(line)
