"""boto3's clients, for the server and the account that the user named."""

import os
import threading
from typing import Any
from urllib.parse import urlsplit

import boto3
import botocore.session
from botocore.config import Config

from racecar_rl.settings.minio import activated_minio
from racecar_rl.settings.storage import S3Options

_AMAZON = (".amazonaws.com", ".amazonaws.com.cn", ".amazonaws.eu", ".api.aws")
_FEW_CHECKSUMS = Config(
    request_checksum_calculation="when_required", response_checksum_validation="when_required"
)
_BOTO3_ENDPOINTS = ("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3")


class Clients:
    def __init__(self, options: S3Options) -> None:
        self._named_endpoint, profile = _endpoint_and_profile(options)
        self._region = options.aws_region or os.environ.get("AWS_REGION") or None
        core = botocore.session.get_session()
        self._session = boto3.Session(botocore_session=core, profile_name=profile)
        self._lock = threading.Lock()  # a session is not safe for threads
        self._config = Config(connect_timeout=3, read_timeout=10)

        # boto3's own settings can name an endpoint too. An unsigned client looks for no credentials.
        self.endpoint: str = self._new(Config(signature_version=botocore.UNSIGNED)).meta.endpoint_url
        self.is_amazon = (urlsplit(self.endpoint).hostname or "").endswith(_AMAZON)
        if not self.is_amazon:
            # Many other servers refuse the checksums that boto3 adds by default.
            self._config = self._config.merge(_FEW_CHECKSUMS)
            # An EC2 role is of no use to them, so the metadata address is not asked for one.
            core.get_component("credential_provider").remove("iam-role")

    def new(self, attempts: int) -> Any:
        return self._new(Config(retries={"mode": "standard", "total_max_attempts": attempts}))

    def _new(self, config: Config) -> Any:
        with self._lock:
            return self._session.client(
                "s3", self._region, endpoint_url=self._named_endpoint, config=self._config.merge(config)
            )


def _endpoint_and_profile(options: S3Options) -> tuple[str | None, str | None]:
    """DeepRacer-for-Cloud's shell counts last, and its endpoint and profile count only together."""
    endpoint = options.s3_endpoint_url or os.environ.get("S3_ENDPOINT_URL") or None
    minio, profile = activated_minio()
    named = endpoint or next(filter(None, map(os.environ.get, _BOTO3_ENDPOINTS)), None)
    if minio and named in (None, minio) and options.aws_profile in (None, profile):
        return minio, profile
    return endpoint, options.aws_profile
