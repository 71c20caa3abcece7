"""The command line of DeepRacer's evaluation worker, as our options."""

import argparse
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NoReturn

from racecar_rl.console import log
from racecar_rl.errors import InputError
from racecar_rl.settings.buckets import address
from racecar_rl.settings.document import have_no_effect
from racecar_rl.settings.evaluation import EvaluationSettings
from racecar_rl.settings.option import describe, options_of
from racecar_rl.settings.storage import S3
from racecar_rl.settings.values import parse_value

_OPTIONS = {
    "number_of_trials": "trials",
    "number_of_resets": "resets",
    "penalty_seconds": "bot_penalty",
    "is_continuous": "continuous",
    "race_type": "race_type",
    "off_track_penalty": "off_track_penalty",
    "collision_penalty": "collision_penalty",
    "storage": "storage",
    "aws_region": "aws_region",
    "aws_profile": "aws_profile",
    "s3_endpoint_url": "s3_endpoint_url",
}
_WITHOUT_EFFECT = ("preset", "local_model_directory")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message[0].upper()}{message[1:]}.")


def read_flags(words: Sequence[str], parameters: Mapping[str, object]) -> dict[str, object]:
    """The node's parameters, overridden by its command line."""
    options = options_of(EvaluationSettings)
    parser = _Parser(
        prog="evaluation_worker", description="Race models in a running simulator node.", allow_abbrev=False
    )
    parser.add_argument(
        "--s3_bucket", nargs="+", default=[], help="For each car, a bucket or a local folder."
    )
    parser.add_argument("--s3_prefix", nargs="+", default=[], help="For each car, its run in there.")
    parser.add_argument("--job_type", type=str.upper, choices=["EVALUATION"])
    for flag, name in _OPTIONS.items():
        parser.add_argument(f"--{flag}", help=options[name].description)
    for flag in _WITHOUT_EFFECT:
        parser.add_argument(f"--{flag}", help="Accepted, and has no effect.")
    given = {flag: value for flag, value in vars(parser.parse_args(words)).items() if value is not None}
    counts = Counter(word.partition("=")[0] for word in words if word.startswith("--"))
    if repeated := [flag for flag, count in counts.items() if count > 1]:
        raise InputError(f"{repeated[0]} is given more than once.")

    buckets, prefixes = given["s3_bucket"], given["s3_prefix"]
    if len(buckets) != len(prefixes):
        raise InputError(
            f"--s3_bucket has {len(buckets)} items and --s3_prefix has {len(prefixes)}. "
            "Each needs one for each car."
        )
    if idle := [f"--{flag}" for flag in _WITHOUT_EFFECT if flag in given]:
        log.warning("Note: %s.", have_no_effect(idle))
    flags = dict(parameters) | {
        name: parse_value(given[flag], options[name].kind, f"--{flag}")
        for flag, name in _OPTIONS.items()
        if flag in given
    }
    if buckets:
        in_s3 = parse_value(flags.get("storage", "local"), options["storage"].kind, "storage") == "s3"
        flags["models"] = [
            address(bucket, prefix)
            if in_s3 or bucket.startswith(S3)
            else str(Path(bucket, prefix.lstrip("/")))
            for bucket, prefix in zip(buckets, prefixes, strict=True)
        ]
    return flags


def with_deepracer_defaults(flags: Mapping[str, object]) -> dict[str, object]:
    """A parameter file brings these by itself, and must not be overridden by them."""
    fallbacks = {option.name: option.aliases.fallback for option in describe(EvaluationSettings)}
    defaults = (
        {} if "params" in flags else {name: value for name, value in fallbacks.items() if value is not None}
    )
    return {**defaults, **flags}
