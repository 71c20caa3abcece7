# ruff: noqa: F811 - fixtures are imported
import contextlib
import json
import logging
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from racecar_rl.errors import InputError, RacecarError
from racecar_rl.settings.storage import StorageOptions
from racecar_rl.store.access import flush_uploads, open_output, open_store, use_storage
from racecar_rl.store.s3 import lease
from racecar_rl.store.s3 import server as requests
from support.commands import started, wait_until
from support.s3 import HOST, free_ports, line, server  # noqa: F401

pytestmark = pytest.mark.usefixtures("line")


@pytest.fixture(scope="module")
def bucket(server):
    return server.new_bucket()


@pytest.fixture
def run(bucket, line, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return open_store(f"s3://{bucket}/{tmp_path.name}/")


@pytest.fixture
def quick_lease(monkeypatch):
    monkeypatch.setattr(lease, "HEARTBEAT", 0.2)
    monkeypatch.setattr(lease, "TERM", 2.5)


def lease_from_elsewhere(run):
    run.put(lease.LEASE, json.dumps({"host": "far", "token": time.time()}).encode())
    flush_uploads()


@pytest.mark.parametrize("settle", [flush_uploads, lambda: None], ids=["sent", "queued"])
@pytest.mark.parametrize("kind", ["local", "s3"])
def test_every_store_keeps_the_contract(kind, settle, run, tmp_path):
    store = run if kind == "s3" else open_store(str(tmp_path / "run"))
    assert (store.get("a"), store.list()) == (None, [])
    for key, data in [("m/b", b"old"), ("m/b", b"new"), ("m/.flag", b""), ("m2/é +%", b"x"), ("gone", b"x")]:
        store.put(key, data)
    settle()
    store.delete("gone")
    store.delete("never")
    settle()
    assert [store.get(key) for key in ("m/b", "m/.flag", "m2/é +%", "gone")] == [b"new", b"", b"x", None]
    assert (store.list(), store.list("m")) == (["m/.flag", "m/b", "m2/é +%"], ["m/.flag", "m/b"])
    with store.writing():
        assert len(store.list()) == 3
        with pytest.raises(InputError, match="Another trainer"), open_store(store.location).writing():
            pass
    with store.writing():
        pass


def test_listings_are_paged(run, line, monkeypatch):
    monkeypatch.setattr(requests, "PAGE", 4)
    keys = [f"folder/{number:02}" for number in range(11)]
    for key in keys:
        run.put(key, b"")
    flush_uploads()
    assert run.list() == keys
    assert line.sent.count(b"continuation-token=") == 2


def test_an_outage_keeps_the_order_and_only_the_newest_version(run, server, line, tmp_path):
    line.is_cut, seen = True, []
    for key, data in [("first", b""), ("marker", b"1"), ("dropped", b""), ("model", b""), ("marker", b"2")]:
        run.put(key, data)
    run.delete("dropped")
    run.later(lambda: seen.append(server.files(run.location)))
    assert (run.get("marker"), run.get("dropped"), seen) == (b"2", None, [])
    time.sleep(0.5)
    line.is_cut = False
    flush_uploads()
    assert re.findall(rb"PUT \S+/(\w+) HTTP", line.sent) == [b"first", b"model", b"marker"]
    assert seen == [{"first": b"", "model": b"", "marker": b"2"}]
    assert not list(tmp_path.glob("racecar_rl-unsent-*"))


def test_files_that_cannot_be_sent_stay_in_a_named_folder(run, line, monkeypatch):
    monkeypatch.setattr(requests, "ATTEMPTS", 3)
    line.is_cut = True
    run.put("model/a", b"kept")
    with pytest.raises(RacecarError, match="Gave up on the S3 server"):
        flush_uploads()
    with pytest.raises(RacecarError) as stopped:
        run.put("b", b"")
    run.put("written-while-stopping", b"")
    folder = Path(re.search(r"are in (\S+),", str(stopped.value))[1], run.location.removeprefix("s3://"))
    assert open_store(str(folder)).list() == ["b", "model/a", "written-while-stopping"]
    assert (folder / "model/a").read_bytes() == b"kept"


def test_requests_carry_the_kms_key_and_the_region(bucket, line, monkeypatch):
    monkeypatch.setattr(requests, "ATTEMPTS", 1)
    use_storage(StorageOptions(s3_kms_key="alias/racing", aws_region="eu-west-3"))
    open_store(f"s3://{bucket}/secret").put("a", b"x")
    with contextlib.suppress(RacecarError):  # SeaweedFS has no such key
        flush_uploads()
    assert b"x-amz-server-side-encryption: aws:kms\r\n" in line.sent
    assert b"x-amz-server-side-encryption-aws-kms-key-id: alias/racing\r\n" in line.sent
    assert b"/eu-west-3/s3/aws4_request" in line.sent


def test_each_workers_and_cars_outputs_are_copied_under_deepracers_names(run, server, tmp_path):
    to = {"metrics_to": "m.json", "simtrace_to": "t", "mp4_to": "v"}
    use_storage(StorageOptions(**{k: (run.where(f"0/{v}"), run.where(f"1/{v}")) for k, v in to.items()}))
    store = open_output(str(tmp_path / "local"), car=1)
    keys = ["metrics/TrainingMetrics_2.json", "2/training-simtrace/5.csv", "mp4/pip/0.mp4", "model/x"]
    for key in [*keys, "evaluation-1/mp4/pip/0.mp4"]:
        store.put(key, b"")
    flush_uploads()
    assert set(server.files(run.location)) == {"1/m_2.json", "1/t/2/training-simtrace/5.csv", "1/v/pip/0.mp4"}
    assert set(keys) < set(store.list())


def test_a_killed_trainers_lease_is_taken_at_once(run, caplog):
    caplog.set_level(logging.INFO, "racecar_rl")
    program = f"""
from racecar_rl.store.access import open_store
with open_store({run.location!r}).writing():
    input()"""
    with started([sys.executable, "-c", program], stdin=subprocess.PIPE) as trainer:
        wait_until(lambda: run.get(lease.LEASE))
        with pytest.raises(InputError, match="Another trainer"), run.writing():
            pass
        trainer.kill()
        trainer.wait()
    with run.writing():
        assert "Waiting" not in caplog.text
    assert run.get(lease.LEASE) is None


def test_a_trainer_on_another_machine_holds_the_run_only_while_it_lives(run, quick_lease, monkeypatch):
    monkeypatch.setattr(lease, "_machine", lambda: None)
    with run.writing(), pytest.raises(InputError, match="Another trainer"), run.writing():
        pass
    lease_from_elsewhere(run)
    with run.writing():
        assert b"far" not in run.get(lease.LEASE)


def test_an_outage_does_not_cost_the_lease(run, line, quick_lease, server):
    with run.writing():
        line.is_cut = True
        run.put("a", b"")
        time.sleep(1)
        line.is_cut = False
    assert server.files(run.location) == {"a": b""}


def test_a_trainer_that_loses_its_lease_stops_writing(run, quick_lease, server):
    with pytest.raises(RacecarError, match="has taken over"), run.writing():
        lease_from_elsewhere(run)
        wait_until(lambda: run.put("a", b""))
    assert b"far" in server.files(run.location)[lease.LEASE]


@pytest.mark.parametrize(
    ("location", "changes", "message"),
    [
        ("s3://absent/run", {}, "has no bucket called absent"),
        ("s3://probe/run", {"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}, "no credentials"),
        ("s3://probe/run", {"S3_ENDPOINT_URL": f"http://{HOST}:{{unused}}"}, "Is --s3-endpoint-url right"),
        ("s3://probe/run", {"AWS_PROFILE": "absent"}, "profile .absent. could not be found"),
        ("s3:///run", {}, "should be like s3://BUCKET/PREFIX"),
        ("s3://probe/../run", {}, "should be like s3://BUCKET/PREFIX"),
        ("ftp://probe/run", {}, "neither a folder nor"),
    ],
)
def test_a_bad_address_or_account_is_refused_at_once(location, changes, message, monkeypatch):
    for name, value in changes.items():
        monkeypatch.setenv(name, value.format(unused=free_ports(1)[0]))
    pauses = []
    monkeypatch.setattr("botocore.endpoint.time", SimpleNamespace(sleep=pauses.append))
    with pytest.raises(InputError, match=message):
        open_store(location)
    assert sum(pauses) < 10


def test_a_lease_that_this_process_failed_to_release_does_not_shut_it_out(run):
    with run.writing():
        left_behind = run.get(lease.LEASE)
    run.put(lease.LEASE, left_behind)
    flush_uploads()
    with run.writing():
        assert json.loads(run.get(lease.LEASE))["token"] != json.loads(left_behind)["token"]
