"""The options of S3. None is written to a run, so a run can never choose where requests or files go."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator

from racecar_rl.settings.option import Options, option

S3 = "s3://"


def _endpoint(url: str) -> str:
    if not re.fullmatch(r"https?://[^\s@/]+(/\S*)?", url):
        raise ValueError("it should be like https://host:port, with no user or password")
    return url


Endpoint = Annotated[str, AfterValidator(_endpoint)]


class S3Options(Options):
    """The S3 server."""

    s3_endpoint_url: Endpoint | None = option(
        None,
        "A server other than Amazon's. By default, the environment's S3_ENDPOINT_URL or AWS_ENDPOINT_URL.",
        yaml="S3_ENDPOINT_URL",
        env="S3_ENDPOINT_URL DR_LOCAL_S3_ENDPOINT_URL",
        exclude=True,
    )
    aws_profile: str | None = option(
        None,
        "The profile in ~/.aws that holds the credentials. By default, boto3 looks for them.",
        env="DR_LOCAL_S3_PROFILE",
        exclude=True,
    )
    aws_region: str | None = option(
        None,
        "The region. By default, the environment's AWS_REGION, or that of the AWS profile.",
        yaml="AWS_REGION",
        env="AWS_REGION DR_AWS_APP_REGION",
        exclude=True,
    )


class CopyOptions(Options):
    """Copies of the outputs."""

    metrics_to: tuple[str, ...] = option((), "A further file for each car's metrics.", exclude=True)
    simtrace_to: tuple[str, ...] = option((), "A further folder for each car's traces.", exclude=True)
    mp4_to: tuple[str, ...] = option((), "A further folder for each car's videos.", exclude=True)


class StorageOptions(CopyOptions, S3Options):
    """Buckets."""

    storage: Literal["local", "s3"] = option(
        "local", "Where runs that are given by name are. An s3:// address needs no such switch.", exclude=True
    )
    s3_bucket: tuple[str, ...] = option(
        (),
        "With storage s3, the bucket of those runs, or one for each car.",
        yaml="MODEL_S3_BUCKET SAGEMAKER_SHARED_S3_BUCKET",
        env="DR_LOCAL_S3_BUCKET",
        exclude=True,
    )
    s3_kms_key: str | None = option(
        None,
        "Encrypt uploads with this KMS key. By default, the environment's S3_KMS_CMK_ARN.",
        yaml="S3_KMS_CMK_ARN",
        env="S3_KMS_CMK_ARN",
        exclude=True,
    )
