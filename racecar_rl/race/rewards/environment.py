"""The environment variables that a reward function finds in DeepRacer."""

from pathlib import PurePosixPath

from racecar_rl.settings.training import TrainingSettings


def job_variables(settings: TrainingSettings, worker: int) -> dict[str, str]:
    """Those of DeepRacer-for-Cloud's training container that describe the job, but for the car's WORLD_NAME.

    The keys of training_params.yaml, such as RACE_TYPE, are not in the environment there either.
    """
    return {
        "ROLLOUT_IDX": str(worker),
        "SAGEMAKER_SHARED_S3_PREFIX": settings.name or PurePosixPath(settings.out or "").name,
        "SAGEMAKER_SHARED_S3_BUCKET": settings.s3_bucket[0] if settings.s3_bucket else "",
        "APP_REGION": settings.aws_region or "us-east-1",
        "S3_YAML_NAME": "training_params.yaml",
        "DEEPRACER_JOB_TYPE_ENV": "LOCAL",
        "KINESIS_VIDEO_STREAM_NAME": "",
        "ENABLE_KINESIS": "False",
        "ENABLE_GUI": "False",
        "RTF_OVERRIDE": "",
    }
