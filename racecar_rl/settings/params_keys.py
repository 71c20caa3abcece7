"""The keys of run.env and of DeepRacer's YAML files that are not simply an option's alias."""

from itertools import chain

NAMED_FILES = {
    "reward": ("REWARD_FILE_S3_KEY", "DR_LOCAL_S3_REWARD_KEY"),
    "model_metadata": ("MODEL_METADATA_FILE_S3_KEY", "DR_LOCAL_S3_MODEL_METADATA_KEY"),
    "hyperparameters": ("DR_LOCAL_S3_HYPERPARAMETERS_KEY",),
}

DEFAULT_FILES = {
    "reward": "reward_function.py",
    "model_metadata": "model_metadata.json",
    "hyperparameters": "hyperparameters.json",
}
"""What DeepRacer-for-Cloud takes from its custom files when a key is not set."""

COPIES = {
    "metrics_to": ("METRICS_S3_BUCKET", "METRICS_S3_OBJECT_KEY"),
    "simtrace_to": ("SIMTRACE_S3_BUCKET", "SIMTRACE_S3_PREFIX"),
    "mp4_to": ("MP4_S3_BUCKET", "MP4_S3_OBJECT_PREFIX"),
}

OPPONENT = {
    "models": ("DR_EVAL_OPP_S3_MODEL_PREFIX",),
    "names": ("DR_EVAL_OPP_DISPLAY_NAME", "DR_EVAL_OPP_RACER_NAME"),
}

PREFIX_OF = {"OBJECT_AVOIDANCE": "DR_OA_", "HEAD_TO_BOT": "DR_H2B_", "HEAD_TO_MODEL": "DR_EVAL_OPP_"}
"""The variables of run.env that only one race type uses."""

SPECIAL = (
    "JOB_TYPE",
    "TRACK_DIRECTION_CLOCKWISE",
    "DR_LOCAL_S3_CUSTOM_FILES_PREFIX",
    "DR_LOCAL_S3_PRETRAINED",
    "DR_LOCAL_S3_PRETRAINED_PREFIX",
    *chain(*NAMED_FILES.values(), *COPIES.values(), *OPPONENT.values()),
)
"""Keys that are read by rules of their own."""

OF_TRAINING = ("DR_TRAIN_*", "DR_LOCAL_S3_PRETRAINED*", "*_WORKERS", *chain(*NAMED_FILES.values()))
OF_EVALUATION = ("DR_EVAL_*",)
"""Beside its options' aliases, what belongs to one job and is passed over by the other."""

_LOOKS = ("CAR_NAME", "CAMERA_*", "ENABLE_EXTRA_KVS_OVERLAY")

WITHOUT_EFFECT = (
    *_LOOKS,
    *(f"DR_{key}" for key in _LOOKS),
    "*BODY_SHELL_TYPE",
    "*FIREHOSE*",
    "*PROFILER*",
    "*_RTF",
    "*_S3_BUCKET",
    "DR_CONTINUE_ON_SPOT_INTERRUPTION",
    "DR_EVAL_DEBUG_REWARD",
    "DR_EVAL_OPP_CAR_NAME",
    "DR_IMPORT_MODEL_*",
    "DR_LOCAL_S3_EVAL_PARAMS_FILE",
    "DR_LOCAL_S3_METRICS_PREFIX",
    "DR_LOCAL_S3_TRAINING_PARAMS_FILE",
    "DR_REGULAR_*",
    "DR_RUN_ID",
    "DR_UPLOAD_*",
    "KINESIS_*",
    "LEADERBOARD_*",
    "METRIC_NAME",
    "METRIC_NAMESPACE",
    "MODEL_NAME",
    "NUMBER_OF_EPISODES",
    "ROBOMAKER_SIMULATION_JOB_ACCOUNT_ID",
    "TARGET_REWARD_SCORE",
    "TRAINING_JOB_ARN",
    "VIDEO_JOB_TYPE",
)
"""Names and patterns of keys that only AWS's services, or Gazebo's looks, have a use for."""
