"""Requests to an S3 server. Each is repeated through an outage, and a failure becomes one clear message."""

import logging
import os
import re
import time
from collections.abc import Callable
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple, TypeVar

import boto3
from botocore import exceptions
from botocore.config import Config

from racecar_rl.errors import InputError, RacecarError
from racecar_rl.settings.storage import S3, StorageOptions

PATIENCE, PATIENCE_AT_START = 120.0, 2.0
"""Seconds for which a request is repeated."""
MAX_PAUSE = 4.0
MAX_BYTES = 2**31
PAGE = 1000

_CONFIG = Config(connect_timeout=3, read_timeout=10, retries={"total_max_attempts": 1})
_PASSING = (exceptions.ConnectionError, exceptions.HTTPClientError, exceptions.IncompleteReadError)
_PASSING_CODES = ("RequestTimeout", "ConditionalRequestConflict", "TooManyRequests", "429")
_CREDENTIALS = "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE."

Result = TypeVar("Result")
log = logging.getLogger(__name__)


class Address(NamedTuple):
    bucket: str
    key: str

    @classmethod
    def parse(cls, location: str) -> "Address":
        bucket, _, key = location.removeprefix(S3).partition("/")
        parts = [part for part in key.split("/") if part]
        if not re.fullmatch(r"\w[\w.-]{0,254}", bucket, re.ASCII) or {".", ".."} & set(parts):
            raise InputError(f"{location} should be like s3://BUCKET/PREFIX, with no . or .. in it.")
        return cls(bucket, "/".join(parts))

    def __truediv__(self, key: str) -> "Address":
        return Address(self.bucket, f"{self.key}/{key}" if self.key else key)

    def __str__(self) -> str:
        return f"{S3}{self.bucket}/{self.key}".removesuffix("/")


class Object(NamedTuple):
    data: bytes
    version: str
    age: float
    """Seconds since it was written, by the server's own clock."""


class Unreachable(RacecarError):
    """An outage has lasted too long."""


class Server:
    def __init__(self, options: StorageOptions) -> None:
        endpoint = options.s3_endpoint_url or os.environ.get("S3_ENDPOINT_URL") or None
        region = options.aws_region or os.environ.get("AWS_REGION") or None
        key = options.s3_kms_key or os.environ.get("S3_KMS_CMK_ARN")
        self._encryption = {"ServerSideEncryption": "aws:kms", "SSEKMSKeyId": key} if key else {}
        try:
            self._client = boto3.Session().client("s3", region, endpoint_url=endpoint, config=_CONFIG)
        except (exceptions.BotoCoreError, ValueError) as error:
            raise InputError(f"Cannot use S3: {error}") from error
        self._name = f"the S3 server at {self._client.meta.endpoint_url}"
        self._is_away = False

    def check(self, folder: Address) -> None:
        """That the server, the credentials and the bucket are good."""
        request = {"Bucket": folder.bucket, "Prefix": (folder / "").key, "MaxKeys": 1}
        try:
            self._ask(folder, lambda: self._client.list_objects_v2(**request), at_start=True)
        except Unreachable as error:
            raise InputError(f"{error} Is --s3-endpoint-url right?") from error

    def put(self, address: Address, data: bytes, **condition: str) -> bool:
        """False if the condition, IfMatch or IfNoneMatch, does not hold. Some servers cannot test one."""

        def request() -> bool:
            try:
                self._client.put_object(**_named(address), Body=data, **self._encryption, **condition)
            except exceptions.ClientError as error:
                if not condition or _code(error) not in ("PreconditionFailed", "NoSuchKey", "NotImplemented"):
                    raise
                return _code(error) == "NotImplemented" and self.put(address, data)
            return True

        return self._ask(address, request)

    def get(self, address: Address) -> Object | None:
        def request() -> Object | None:
            try:
                reply = self._client.get_object(**_named(address))
            except self._client.exceptions.NoSuchKey:
                return None
            if reply["ContentLength"] > MAX_BYTES:
                raise InputError(f"{address} is larger than the limit of {MAX_BYTES >> 30} GB.")
            now = parsedate_to_datetime(reply["ResponseMetadata"]["HTTPHeaders"]["date"][:29])
            return Object(reply["Body"].read(), reply["ETag"], (now - reply["LastModified"]).total_seconds())

        return self._ask(address, request)

    def list(self, start: Address) -> list[Address]:
        """The files whose keys begin so. Consoles store a folder as a key that ends in a slash."""

        def request() -> list[str]:
            pages = self._client.get_paginator("list_objects_v2").paginate(
                Bucket=start.bucket, Prefix=start.key, PaginationConfig={"PageSize": PAGE}
            )
            return [item["Key"] for page in pages for item in page.get("Contents", ())]

        return [Address(start.bucket, key) for key in self._ask(start, request) if not key.endswith("/")]

    def delete(self, address: Address) -> None:
        self._ask(address, lambda: self._client.delete_object(**_named(address)))

    def _ask(self, address: Address, request: Callable[[], Result], at_start: bool = False) -> Result:
        start, pause, patience = time.monotonic(), 0.1, PATIENCE_AT_START if at_start else PATIENCE
        while True:
            try:
                result = request()
            except (exceptions.BotoCoreError, exceptions.ClientError) as error:
                if not _will_pass(error):
                    raise InputError(f"Cannot use {address}: {self._cause(error, address)}") from error
                if (waited := time.monotonic() - start) > patience:
                    why = _code(error) or type(error).__name__
                    raise Unreachable(f"Gave up after {patience:g} s on {self._name} ({why}).") from error
                if waited > 1 and not (at_start or self._is_away):
                    self._is_away = True
                    log.warning("Warning: lost %s. Trying for up to %g s.", self._name, patience)
                time.sleep(pause)
                pause = min(2 * pause, MAX_PAUSE)
            else:
                if self._is_away:
                    self._is_away = False
                    log.info("Reached %s again.", self._name)
                return result

    def _cause(self, error: Exception, address: Address) -> str:
        if isinstance(error, exceptions.NoCredentialsError):
            return f"there are no credentials. {_CREDENTIALS}"
        match code := _code(error):
            case "":
                return " ".join(str(error).split())
            case "NoSuchBucket":
                return f"{self._name} has no bucket called {address.bucket}."
            case "InvalidAccessKeyId" | "SignatureDoesNotMatch" | "AccessDenied" | "ExpiredToken":
                return f"{self._name} refused the credentials ({code}). {_CREDENTIALS}"
        return f"{self._name} refused. {error}"


def _named(address: Address) -> dict[str, str]:
    return {"Bucket": address.bucket, "Key": address.key}


def _code(error: Any) -> str:
    return error.response["Error"].get("Code", "") if isinstance(error, exceptions.ClientError) else ""


def _will_pass(error: Any) -> bool:
    if isinstance(error, exceptions.ClientError):
        status = error.response["ResponseMetadata"]["HTTPStatusCode"]
        return (status >= 500 and status != 501) or _code(error) in _PASSING_CODES
    return isinstance(error, _PASSING)
