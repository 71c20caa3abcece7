"""Requests to an S3 server. botocore repeats each through an outage, and a failure becomes one message."""

import logging
import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple

from botocore import exceptions

from racecar_rl.errors import InputError, RacecarError
from racecar_rl.settings.minio import LOCAL_MINIO
from racecar_rl.settings.storage import S3, StorageOptions
from racecar_rl.store.s3.clients import Clients

ATTEMPTS, ATTEMPTS_AT_START = 22, 3
"""botocore's pauses are random, and grow to 20 s. Between 22 attempts, they add up to about two minutes."""
QUIET_ATTEMPTS = 5
MAX_BYTES = 2**31
PAGE = 1000

_NO_ANSWER = (exceptions.ConnectionError, exceptions.HTTPClientError, exceptions.IncompleteReadError)
_CUT_SHORT = (exceptions.IncompleteReadError, exceptions.ReadTimeoutError, exceptions.ResponseStreamingError)
_CONDITION_FAILED = ("PreconditionFailed", "ConditionalRequestConflict", "NoSuchKey")
_CREDENTIALS = "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or give --aws-profile."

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
        key = options.s3_kms_key or os.environ.get("S3_KMS_CMK_ARN")
        self._encryption = {"ServerSideEncryption": "aws:kms", "SSEKMSKeyId": key} if key else {}
        try:
            self._clients = Clients(options)
            self._hasty_client = self._clients.new(ATTEMPTS_AT_START)
        except (exceptions.BotoCoreError, ValueError) as error:
            raise InputError(f"Cannot use S3: {error}") from error
        self._name = f"the S3 server at {self._clients.endpoint}"
        self._of_thread = threading.local()
        self._is_away = False

    def check(self, folder: Address) -> None:
        """That the server, the credentials and the bucket are good. Only a busy server is waited for."""
        request = {"Bucket": folder.bucket, "Prefix": (folder / "").key, "MaxKeys": 1}
        try:
            with self._asking(folder):
                self._hasty_client.list_objects_v2(**request)
        except Unreachable as error:
            if _code(error.__cause__) != "SlowDown" and _status(error.__cause__) != 429:
                raise InputError(f"{error} Is --s3-endpoint-url right?") from error
            with self._asking(folder):
                self._client.list_objects_v2(**request)

    def put(self, address: Address, data: bytes, **condition: str) -> bool:
        """False if the condition, IfMatch or IfNoneMatch, does not hold. Some servers cannot test one."""
        with self._asking(address):
            try:
                self._client.put_object(**_named(address), Body=data, **self._encryption, **condition)
            except exceptions.ClientError as error:
                if not condition or _code(error) not in (*_CONDITION_FAILED, "NotImplemented"):
                    raise
                return _code(error) == "NotImplemented" and self.put(address, data)
            return True

    def get(self, address: Address, restarts: int = 3) -> Object | None:
        """botocore repeats a request only until its reply begins, so a broken download is restarted here."""
        with self._asking(address):
            try:
                reply = self._client.get_object(**_named(address))
            except self._client.exceptions.NoSuchKey:
                return None
            if reply["ContentLength"] > MAX_BYTES:
                raise InputError(f"{address} is larger than the limit of {MAX_BYTES >> 30} GB.")
            now = parsedate_to_datetime(reply["ResponseMetadata"]["HTTPHeaders"]["date"][:29])
            try:
                data = reply["Body"].read()
            except _CUT_SHORT:
                if not restarts:
                    raise
                return self.get(address, restarts - 1)
            return Object(data, reply["ETag"], (now - reply["LastModified"]).total_seconds())

    def list(self, start: Address) -> list[Address]:
        """The files whose keys begin so. Consoles store a folder as a key that ends in a slash."""
        with self._asking(start):
            pages = self._client.get_paginator("list_objects_v2").paginate(
                Bucket=start.bucket, Prefix=start.key, PaginationConfig={"PageSize": PAGE}
            )
            keys = [item["Key"] for page in pages for item in page.get("Contents", ())]
        return [Address(start.bucket, key) for key in keys if not key.endswith("/")]

    def delete(self, address: Address) -> None:
        with self._asking(address):
            self._client.delete_object(**_named(address))

    @property
    def _client(self) -> Any:
        """A client's quota of retries lasts for one long outage, so threads do not share a client."""
        if not getattr(self._of_thread, "client", None):
            self._of_thread.client = self._clients.new(ATTEMPTS)
            self._of_thread.client.meta.events.register("needs-retry.s3", self._watch)
        return self._of_thread.client

    def _watch(self, attempts: int, response: Any, **_: Any) -> None:
        """Called after each attempt. Without a response, the server did not answer."""
        if attempts > 1:
            self._of_thread.client = None  # the next request starts with a full quota
        failed = response is None or _is_passing(response[0].status_code)
        if failed and attempts > QUIET_ATTEMPTS and not self._is_away:
            self._is_away = True
            log.warning("Warning: lost %s. Trying for about two minutes.", self._name)
        elif self._is_away and not failed:
            self._is_away = False
            log.info("Reached %s again.", self._name)

    @contextmanager
    def _asking(self, address: Address) -> Iterator[None]:
        if address.bucket == "bucket" and self._clients.is_amazon:
            raise InputError(
                f"{address} would be a stranger's bucket at Amazon. For DeepRacer-for-Cloud's MinIO, keep "
                f"system.env beside run.env, or give --s3-endpoint-url {LOCAL_MINIO} --aws-profile minio."
            )
        try:
            yield
        except (exceptions.BotoCoreError, exceptions.ClientError) as error:
            if isinstance(error, _NO_ANSWER) or _is_passing(_status(error)):
                why = _code(error) or type(error).__name__
                raise Unreachable(f"Gave up on {self._name} ({why}).") from error
            raise InputError(f"Cannot use {address}: {self._cause(error, address)}") from error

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


def _status(error: Any) -> int:
    is_reply = isinstance(error, exceptions.ClientError)
    return error.response["ResponseMetadata"]["HTTPStatusCode"] if is_reply else 0


def _is_passing(status: int) -> bool:
    """Whether the server is busy or broken, as opposed to refusing. This only chooses the message."""
    return status in (429, 500, 502, 503, 504)
