"""An S3 server on loopback: SeaweedFS if `weed` is on PATH, else moto's. Tests import both fixtures."""

import contextlib
import itertools
import json
import os
import select
import shutil
import socket
import subprocess
import sys
import threading
import urllib.request

import boto3
import pytest
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from racecar_rl.settings.storage import StorageOptions
from racecar_rl.store.access import use_storage
from support.commands import wait_until

HOST, KEY, SECRET = "127.0.0.1", "test", "not-a-secret"


def free_ports(count):
    with contextlib.ExitStack() as stack:
        return [stack.enter_context(socket.create_server((HOST, 0))).getsockname()[1] for _ in range(count)]


class S3Server:
    """SeaweedFS keeps its files when it is stopped and started again."""

    def __init__(self, folder):
        self.folder, self.is_real, self._numbers = folder, bool(shutil.which("weed")), itertools.count()
        self.port, *_ = self._ports = free_ports(8)
        self.url = f"http://{HOST}:{self.port}"
        session, config = boto3.Session(KEY, SECRET), Config(retries={"total_max_attempts": 1}, proxies={})
        self.client = session.client("s3", "us-east-1", endpoint_url=self.url, config=config)

    def start(self):
        command = [sys.executable, "-m", "moto.server", "-H", HOST, "-p", str(self.port)]
        with (self.folder / "log").open("a") as log:
            self._process = subprocess.Popen(
                self._weed() if self.is_real else command, cwd=self.folder, stdout=log, stderr=log
            )
        wait_until(self._takes_files, 90)

    def stop(self):
        self._process.kill()
        self._process.wait()

    def new_bucket(self):
        name = f"bucket-{next(self._numbers)}"
        self.client.create_bucket(Bucket=name)
        return name

    def files(self, location):
        """What the server really holds there."""
        bucket, _, prefix = f"{location}/".removeprefix("s3://").partition("/")
        pages = self.client.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=prefix)
        keys = [item["Key"] for page in pages for item in page.get("Contents", ())]
        return {
            key.removeprefix(prefix): self.client.get_object(Bucket=bucket, Key=key)["Body"].read()
            for key in keys
        }

    @contextlib.contextmanager
    def checking_credentials(self):
        """SeaweedFS always does. moto takes any, until it is told to."""

        def after(requests):
            if not self.is_real:
                url, headers = f"{self.url}/moto-api/reset-auth", {"Content-Type": "text/plain"}
                opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
                opener.open(urllib.request.Request(url, requests, headers)).close()

        after(b"0")
        try:
            yield
        finally:
            after(b"inf")

    def _weed(self):
        user = {"name": KEY, "credentials": [{"accessKey": KEY, "secretKey": SECRET}], "actions": ["Admin"]}
        (self.folder / "s3.json").write_text(json.dumps({"identities": [user]}))
        names = itertools.product(("s3", "master", "volume", "filer"), ("port", "port.grpc"))
        return [
            *f"weed server -dir=. -ip={HOST} -ip.bind={HOST} -master.telemetry=false".split(),
            *f"-s3 -s3.ip.bind={HOST} -s3.config=s3.json -s3.port.iceberg=0".split(),
            *["-volume.max=1000", "-master.volumeSizeLimitMB=64", "-volume.minFreeSpace=0"],
            *(f"-{part}.{kind}={port}" for (part, kind), port in zip(names, self._ports, strict=True)),
        ]

    def _takes_files(self):
        assert self._process.poll() is None, (self.folder / "log").read_text()
        with contextlib.suppress(BotoCoreError, ClientError):
            with contextlib.suppress(ClientError):
                self.client.create_bucket(Bucket="probe")
            return self.client.put_object(Bucket="probe", Key="probe", Body=b"probe")


class Line:
    """The way to the server, which a test can listen in on, or cut."""

    def __init__(self, port, own_port=0):
        self._port, self._listener = port, socket.create_server((HOST, own_port))
        self.url = f"http://{HOST}:{self._listener.getsockname()[1]}"
        self.is_cut, self.sent = False, bytearray()
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self.is_cut = True
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self._carry, args=[self._listener.accept()[0]], daemon=True).start()

    def _carry(self, client):
        with contextlib.suppress(OSError), client, socket.create_connection((HOST, self._port)) as server:
            while True:
                for end in select.select([client, server], [], [])[0]:
                    if not (data := end.recv(2**16)) or self.is_cut:
                        return
                    if end is client:
                        self.sent += data
                    (server if end is client else client).sendall(data)


_SERVER = pytest.StashKey[S3Server]()


@pytest.fixture(scope="module")
def server(pytestconfig, tmp_path_factory):
    """One for all the files that a process runs, since SeaweedFS takes no file for its first 15 s."""
    if _SERVER not in pytestconfig.stash:
        server = S3Server(tmp_path_factory.mktemp("s3"))
        pytestconfig.add_cleanup(server.stop)
        server.start()
        pytestconfig.stash[_SERVER] = server
    return pytestconfig.stash[_SERVER]


@pytest.fixture
def line(server, monkeypatch, tmp_path):
    """Points this process and its children at the server, and away from the user's own account."""
    line = Line(server.port)
    for name in [name for name in os.environ if name.startswith(("AWS_", "S3_", "DR_"))]:
        monkeypatch.delenv(name)
    for name, value in {
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "BOTO_CONFIG": os.devnull,
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ENDPOINT_URL": line.url,
        "no_proxy": HOST,
        "XDG_CACHE_HOME": str(tmp_path / "cache"),
    }.items():
        monkeypatch.setenv(name, value)
    use_storage(StorageOptions())
    yield line
    use_storage(StorageOptions())
    line.close()
