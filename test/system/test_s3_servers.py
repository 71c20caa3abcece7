"""S3 servers that are not Amazon's: DeepRacer-for-Cloud's MinIO, and ones that are busy, strict or faulty."""

# ruff: noqa: F811 - fixtures are imported

import http.client
import http.server
import threading
from contextlib import closing, suppress
from types import SimpleNamespace

import pytest

from racecar_rl.errors import InputError
from support.commands import in_process
from support.network import needs_isolation
from support.s3 import HOST, KEY, SECRET, Line, line, server  # noqa: F401

pytestmark = pytest.mark.usefixtures("line")

RUN_ENV = "DR_WORLD_NAME=oval\nDR_LOCAL_S3_MODEL_PREFIX={prefix}\n"
SYSTEM_ENV = """\
DR_CLOUD={cloud}
DR_AWS_APP_REGION=eu-north-1
DR_UPLOAD_S3_BUCKET=not-defined
DR_LOCAL_S3_BUCKET=bucket
DR_LOCAL_S3_PROFILE=minio
DR_KINESIS_STREAM_NAME=
"""


class Relay(http.server.BaseHTTPRequestHandler):
    """Passes requests on to the real server, unless the test's `fault` gives a status and an error code."""

    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append(self)
        fault = self.server.fault(self)
        if isinstance(fault, tuple):
            status, headers, data = fault[0], [], f"<Error><Code>{fault[1]}</Code></Error>".encode()
        else:
            with closing(http.client.HTTPConnection(HOST, self.server.behind)) as connection:
                connection.request(self.command, self.path, body, dict(self.headers))
                reply = connection.getresponse()
                status, headers, data = reply.status, reply.getheaders(), reply.read()
        self.send_response_only(status)
        for name, value in headers:
            if name.lower() not in ("content-length", "transfer-encoding"):
                self.send_header(name, value)
        self.send_header("Content-Length", str(len(data)))
        self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(data[: len(data) // 2] if fault == "cut" else data)

    protocol_version = "HTTP/1.1"
    do_GET = do_PUT = do_DELETE = do_CONNECT = relay

    def log_message(self, *_): ...


@pytest.fixture
def relay(server, line, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with http.server.ThreadingHTTPServer((HOST, 0), Relay) as relay:
        relay.behind, relay.requests, relay.fault = server.port, [], lambda _: None
        relay.url = f"http://{HOST}:{relay.server_port}"
        monkeypatch.setenv("AWS_ENDPOINT_URL", relay.url)
        threading.Thread(target=relay.serve_forever, args=[0.005], daemon=True).start()
        yield relay
        relay.shutdown()


@pytest.fixture
def no_pauses(monkeypatch):
    monkeypatch.setattr("botocore.endpoint.time", SimpleNamespace(sleep=lambda _: None))


@pytest.fixture(scope="module")
def bucket(server):
    with suppress(server.client.exceptions.BucketAlreadyOwnedByYou):
        server.client.create_bucket(Bucket="bucket")
    return "s3://bucket"


@pytest.fixture
def race(bucket, server, tmp_path):
    """Races into the bucket, and gives what the server then holds."""

    def race(*options):
        out = f"{bucket}/{tmp_path.name}"
        in_process("evaluate", "pretrained", "--trials", 1, "--resets", 0, "--out", out, *options)
        return server.files(out)

    return race


def has_a_trace(files):
    return any("simtrace" in key for key in files)


def times_asked(relay, request):
    return sum((each.command, each.path) == (request.command, request.path) for each in relay.requests)


@pytest.mark.parametrize("status", [429, 503])
def test_a_server_that_says_slow_down_is_waited_for_from_the_start(status, relay, race, no_pauses, caplog):
    relay.fault = lambda _: (status, "SlowDown") if len(relay.requests) <= 12 else None
    assert has_a_trace(race())
    assert caplog.text.count("Warning: lost the S3 server") == 1


def test_one_outage_does_not_use_up_the_retries_for_the_next(relay, race, no_pauses):
    def fault(request):
        return (502, "BadGateway") if request.command == "PUT" and times_asked(relay, request) < 21 else None

    relay.fault = fault
    assert len(race()) >= 2


def test_a_server_that_refuses_boto3s_checksums_takes_our_files(relay, race):
    def fault(request):
        return (400, "InvalidArgument") if "checksum" in " ".join(request.headers).lower() else None

    relay.fault = fault
    assert has_a_trace(race())


def test_a_download_that_breaks_off_is_made_again(relay, bucket, tmp_path):
    in_process("export", "pretrained", "--out", f"{bucket}/cut/model.onnx", "--trials", 0)
    relay.requests.clear()

    def fault(request):
        return (
            "cut" if request.path.endswith("/cut/model.onnx") and times_asked(relay, request) == 1 else None
        )

    relay.fault = fault
    in_process("export", f"{bucket}/cut/model.onnx", "--out", "copy.onnx", "--trials", 0)
    assert (tmp_path / "copy.onnx").stat().st_size > 10_000
    assert sum(each.path.endswith("/cut/model.onnx") for each in relay.requests) >= 2


@needs_isolation
def test_the_metadata_address_is_not_asked_for_another_servers_credentials(relay, race, line, monkeypatch):
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_EC2_METADATA_DISABLED"):
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", relay.url)
    relay.fault = lambda _: (404, "NotFound")
    with pytest.raises(InputError, match="no credentials"):
        race("--s3-endpoint-url", line.url)
    assert not relay.requests


@pytest.fixture
def amazon(relay, tmp_path, monkeypatch):
    """The user has an account at Amazon and a profile for MinIO. Requests for Amazon end at the relay."""
    (tmp_path / "credentials").write_text(
        f"[minio]\naws_access_key_id = {KEY}\naws_secret_access_key = {SECRET}\n"
    )
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "credentials"))
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "for-amazon")
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    monkeypatch.setenv("https_proxy", relay.url)
    monkeypatch.setenv("no_proxy", f"{HOST},localhost")
    relay.fault = lambda _: (403, "AccessDenied")
    return relay


@needs_isolation
def test_deepracer_for_clouds_files_reach_its_minio_with_its_profile(amazon, server, bucket, tmp_path):
    (tmp_path / "system.env").write_text(SYSTEM_ENV.format(cloud="local"))
    (tmp_path / "run.env").write_text(RUN_ENV.format(prefix="mine"))
    options = "--params", "run.env", "--storage", "s3", "--s3-bucket", "bucket"
    with closing(Line(server.port, 9000)) as minio:
        in_process("train", *options, "--steps", 1, "--no-final-video")
    files = server.files(f"{bucket}/mine")
    assert "model/.finished" in files and not any(b"minio" in data for data in files.values())
    assert f"Credential={KEY}/".encode() in minio.sent and b"/eu-north-1/s3/" in minio.sent
    assert not amazon.requests


@needs_isolation
@pytest.mark.parametrize(
    ("params", "text"),
    [
        ("experiments/fast/run.env", RUN_ENV.format(prefix="mine")),
        ("tmp/eval-params.yaml", "WORLD_NAME: oval\nS3_ENDPOINT_URL: http://minio:9000\n"),
    ],
)
def test_a_remote_minio_is_found_from_an_installations_other_folders(
    params, text, amazon, race, line, tmp_path, monkeypatch
):
    monkeypatch.setenv("http_proxy", amazon.url)
    (tmp_path / "system.env").write_text(f"{SYSTEM_ENV.format(cloud='remote')}DR_REMOTE_MINIO_URL={line.url}")
    (tmp_path / params).parent.mkdir(parents=True)
    (tmp_path / params).write_text(text)
    assert has_a_trace(race("--params", params))
    assert b"for-amazon" not in line.sent and not amazon.requests


@needs_isolation
def test_an_activated_shell_reaches_its_minio_without_any_file(amazon, race, line, monkeypatch):
    monkeypatch.setenv("DR_LOCAL_S3_ENDPOINT_URL", line.url)
    monkeypatch.setenv("DR_LOCAL_S3_PROFILE", "minio")
    assert has_a_trace(race())
    assert b"for-amazon" not in line.sent and not amazon.requests


@needs_isolation
def test_amazons_bucket_called_bucket_is_never_asked(amazon, race):
    with pytest.raises(InputError, match="a stranger's bucket at Amazon"):
        race()
    assert not amazon.requests
