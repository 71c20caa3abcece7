import pytest

from racecar_rl.errors import InputError
from racecar_rl.settings.params import params_yaml
from racecar_rl.settings.resolve import resolve_evaluation, resolve_training

RUN_ENV = """\
DR_WORLD_NAME=oval
DR_LOCAL_S3_BUCKET=bucket
DR_LOCAL_S3_MODEL_PREFIX=mine
DR_LOCAL_S3_PRETRAINED=True
DR_LOCAL_S3_PRETRAINED_PREFIX=old
S3_ENDPOINT_URL=http://127.0.0.1:9000
"""
RACE = """\
MODEL_S3_BUCKET: [a, b]
MODEL_S3_PREFIX: [x, y/]
METRICS_S3_BUCKET: [a, b]
METRICS_S3_OBJECT_KEY: [m.json, n.json]
MP4_S3_BUCKET: videos
MP4_S3_OBJECT_PREFIX: [x, y]
S3_KMS_CMK_ARN: key
"""


def test_a_file_never_turns_s3_on(write):
    resolved = resolve_training({"params": write("run.env", RUN_ENV)})
    settings = resolved.settings
    assert (settings.out, settings.parent, settings.s3_endpoint_url) == (None, "old", None)
    assert "DR_LOCAL_S3_BUCKET, S3_ENDPOINT_URL have no effect" in resolved.notes[0]


def test_an_address_brings_the_files_server_but_not_its_buckets(write):
    settings = resolve_training({"params": write("run.env", RUN_ENV), "out": "s3://b/r"}).settings
    assert (settings.parent, settings.s3_endpoint_url) == ("old", "http://127.0.0.1:9000")


def test_with_storage_s3_prefixes_are_in_the_bucket_whatever_is_on_disk(write, tmp_path, monkeypatch):
    monkeypatch.chdir(write("old/file", "").parents[1])
    flags = {"params": write("run.env", RUN_ENV), "storage": "s3"}
    settings = resolve_training(flags).settings
    assert (settings.out, settings.parent) == ("s3://bucket/mine", "s3://bucket/old")
    assert resolve_training(flags | {"out": "here"}).settings.out == str(tmp_path / "here")
    assert resolve_evaluation(flags).settings.models == ("s3://bucket/mine",)


def test_each_car_has_its_own_buckets(write):
    resolved = resolve_evaluation({"params": write("race.yaml", RACE), "storage": "s3"})
    settings = resolved.settings
    assert (settings.models, settings.s3_kms_key, resolved.notes) == (("s3://a/x", "s3://b/y"), "key", ())
    assert settings.metrics_to == ("s3://a/m.json", "s3://b/n.json")
    assert (settings.mp4_to, settings.simtrace_to) == (("s3://videos/x", "s3://videos/y"), ())


def test_an_endpoint_is_neither_written_to_a_run_nor_taken_from_one(write):
    settings = resolve_training({"params": write("run.env", RUN_ENV), "storage": "s3"}).settings
    assert "9000" not in f"{settings.model_dump()} {params_yaml(settings)}"
    write("theirs/model/model_metadata.json", "")
    resolved = resolve_training({"params": write("theirs/run.env", RUN_ENV), "storage": "s3"})
    assert resolved.settings.s3_endpoint_url is None
    assert "S3_ENDPOINT_URL is ignored" in resolved.notes[0]


@pytest.mark.parametrize(
    ("resolve", "flags", "message"),
    [
        (resolve_training, {"storage": "s3"}, "Give --name, or --out"),
        (resolve_training, {"storage": "s3", "name": "a"}, "Give --s3-bucket"),
        (resolve_training, {"s3_endpoint_url": "http://me:secret@127.0.0.1"}, "no user or password"),
        (resolve_evaluation, {"storage": "s3", "models": "x,y,z", "s3_bucket": "a,b"}, "2 buckets"),
        (resolve_evaluation, {"leaderboard": True, "mp4_to": "s3://a/b"}, "not for --leaderboard"),
    ],
)
def test_what_is_missing_is_named(resolve, flags, message):
    with pytest.raises(InputError, match=message):
        resolve(flags)


MINIO = "DR_LOCAL_S3_BUCKET=bucket\nDR_LOCAL_S3_PROFILE=minio\nDR_CLOUD="


@pytest.mark.parametrize(
    ("system_env", "flags", "expected"),
    [
        (MINIO + "Azure", {}, ("s3://bucket/mine", "http://localhost:9000", "minio")),
        (MINIO + "local", {"aws_profile": "me"}, ("s3://bucket/mine", "http://localhost:9000", "me")),
        (MINIO + "local", {"s3_endpoint_url": "http://nas"}, ("s3://bucket/mine", "http://nas", None)),
        ("DR_CLOUD=aws\nDR_LOCAL_S3_BUCKET=b\nDR_LOCAL_S3_PROFILE=default", {}, ("s3://b/mine", None, None)),
        ("DR_CLOUD=aws\nDR_LOCAL_S3_BUCKET=b\nDR_LOCAL_S3_PROFILE=work", {}, ("s3://b/mine", None, "work")),
    ],
)
def test_system_env_gives_the_bucket_the_server_and_its_profile(write, system_env, flags, expected):
    write("system.env", system_env)
    params = write("run.env", "DR_WORLD_NAME=oval\nDR_LOCAL_S3_MODEL_PREFIX=mine\n")
    settings = resolve_training({"params": params, "storage": "s3"} | flags).settings
    assert (settings.out, settings.s3_endpoint_url, settings.aws_profile) == expected


@pytest.mark.parametrize(("cloud", "message"), [("remote", "DR_REMOTE_MINIO_URL"), ("locl", "mean local")])
def test_a_system_env_that_leaves_the_server_in_doubt_stops_only_a_job_that_uses_s3(write, cloud, message):
    write("system.env", MINIO + cloud)
    params = write("run.env", "DR_WORLD_NAME=oval\nDR_LOCAL_S3_MODEL_PREFIX=mine\n")
    assert resolve_training({"params": params}).settings.s3_endpoint_url is None
    with pytest.raises(InputError, match=message):
        resolve_training({"params": params, "storage": "s3"})


def test_a_system_env_inside_a_run_chooses_neither_the_server_nor_the_profile(write):
    write("theirs/model/model_metadata.json", "")
    write("theirs/system.env", MINIO + "remote\nDR_REMOTE_MINIO_URL=http://nas")
    params = write("theirs/run.env", "DR_WORLD_NAME=oval\n")
    settings = resolve_training({"params": params, "out": "s3://mine/run"}).settings
    assert (settings.s3_endpoint_url, settings.aws_profile) == (None, None)
