import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
import urllib.request
from pathlib import Path

import pytest
from click.testing import CliRunner

from racecar_rl.cli import main
from racecar_rl.errors import InputError
from racecar_rl.report.dashboard import driver
from racecar_rl.report.dashboard.server import make_app
from racecar_rl.store.local import LocalStore
from support.commands import in_process, started, train, wait_until

VIDEO = "mp4/camera-pip/3-video.mp4"


@pytest.fixture
def root(tmp_path, trained_run):
    shutil.copytree(trained_run, tmp_path / "runs/a")
    return tmp_path / "runs"


@pytest.fixture
def client(root, monkeypatch):
    monkeypatch.setattr(driver, "NICENESS", os.nice(0))  # or other tests would leave it no time
    return make_app(root.resolve, driver.LapDriver()).test_client()


def runs(client):
    return {run["name"]: run for run in client.get("/api/list").json["runs"]}


def lap_of(client, name, shown=""):
    def ask():
        return client.get("/api/lap", query_string={"id": name, "shown": shown}).json

    wait_until(ask)
    return ask()


def write(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)


def test_a_run_is_training_while_its_trainer_holds_it_or_has_just_written(root, client):
    assert runs(client)["a"]["state"] == "finished"
    (root / "a/model/.finished").unlink()
    assert runs(client)["a"]["state"] == "training"
    for path in (root / "a").rglob("*"):
        os.utime(path, (1, 1))
    assert runs(client)["a"]["state"] == "stopped"
    with LocalStore(root / "a").writing():
        assert runs(client)["a"]["state"] == "training"
        note = (root / "a/.writer").read_bytes()
    (root / "a/.writer").write_bytes(note + b"0")  # another process had this number
    assert runs(client)["a"]["state"] == "stopped"


def test_runs_are_found_in_subfolders_whatever_bytes_their_names_have(root, client):
    for name in (b"class/caf\xe9", b"a b#&?%41"):
        write(root / os.fsdecode(name) / "TrainingMetrics.json", b'{"metrics": []}')
    found = runs(client)
    assert found.keys() == {"a", "class/caf\ufffd", "a b#&?%41"}
    for name, run in found.items():
        assert client.get("/api/entry", query_string={"id": run["id"]}).json["name"] == name
    assert found["a b#&?%41"]["state"] == "imported"


@pytest.mark.parametrize(
    "damage", [b"", b'{"settings": 1', b"[1]", b"\xff\0\0\0\1", "pipe", "folder"], ids=repr
)
def test_no_damaged_file_fails_a_page(root, client, damage):
    race, table = "metrics/evaluation/evaluation-20260101000000.json", "metrics/progress.csv"
    for key in ("settings.json", table, race, "leaderboard.csv", "model/model_metadata.json"):
        (path := root / "a" / key).unlink(missing_ok=True)
        path.parent.mkdir(exist_ok=True)
        {"pipe": os.mkfifo, "folder": os.mkdir}.get(damage, lambda path: path.write_bytes(damage))(path)
    page = client.get("/api/entry?id=a").json
    assert page["run"]["state"] == runs(client)["a"]["state"] == "damaged"
    of_settings, of_table = page["run"]["problems"]
    assert ("a/settings.json" in of_settings, table in of_table) == (True, True)
    assert {result["title"] for result in page["results"]} == (
        set() if damage == "folder" else {"Unreadable"}
    )
    assert client.get("/api/compare?id=a&id=gone").json["charts"] == []
    assert "settings.json" in lap_of(client, "a")["message"]


def test_the_newest_checkpoint_is_driven_once_and_its_reward_file_never_runs(root, client, monkeypatch):
    record = json.loads((root / "a/settings.json").read_text())
    record["settings"]["reward"] = str(reward := root / "a/reward_function.py")
    (root / "a/settings.json").write_text(json.dumps(record))
    reward.write_text(f"open({str(root / 'ran')!r}, 'w')")
    driven, drive = [], driver.drive_lap
    monkeypatch.setattr(driver, "drive_lap", lambda *given: driven.append(1) or drive(*given))
    files = {path: path.stat().st_mtime_ns for path in root.rglob("*")}

    runs(client), client.get("/api/entry?id=a")
    assert not driven
    lap = lap_of(client, "a")
    newest = (root / "a/model/.coach_checkpoint").read_text()
    assert newest == f"{lap['checkpoint']}_Step-{lap['steps']}.ckpt"
    assert len(lap["camera"]) == len(lap["car"]["poses"]) == round(15 * lap["seconds"]) > 15
    assert client.get("/api/lap", query_string={"id": "a", "shown": lap["version"]}).json is None
    assert len(driven) == 1
    assert files == {path: path.stat().st_mtime_ns for path in root.rglob("*")}

    (root / "a/model" / newest).write_bytes(b"half")
    assert lap_of(client, "a", lap["version"])["checkpoint"] < lap["checkpoint"]


@pytest.mark.parametrize(("algorithm", "has_camera"), [("gcg", True), ("mpc", False)])
def test_other_families_have_curves_and_drive(root, client, algorithm, has_camera):
    train(root / "b", "--algorithm", algorithm, "--steps", 50, "--min-eval-trials", 1)
    page, lap = client.get("/api/entry?id=b").json, lap_of(client, "b")
    assert (page["run"]["state"], page["run"]["algorithm"]) == ("finished", algorithm)
    assert {"reward", "completion", "speed"} <= {chart["key"] for chart in page["charts"]}
    assert (bool(lap["camera"]), max(lap["speed"]) > 0.3) == (has_camera, True)


@pytest.mark.skipif(sys.platform != "linux", reason="only there has a thread its own priority")
def test_laps_are_driven_at_the_lowest_priority(root, monkeypatch):
    def priority(*_):
        return {"priority": os.getpriority(os.PRIO_PROCESS, threading.get_native_id())}

    before = priority()
    monkeypatch.setattr(driver, "drive_lap", priority)
    assert lap_of(make_app(root.resolve, driver.LapDriver()).test_client(), "a")["priority"] == 19
    assert priority() == before


def test_races_and_leaderboards_show_what_the_command_printed(root, client):
    models = (root / "a", "pretrained", "--trials", 1, "--names", "=one,two")
    for out, flags in (("duel", ()), ("board", ("--leaderboard",))):
        cars = in_process("evaluate", *models, "--out", root / out, *flags)["cars"]
        printed = [[str(car["position"]), car["name"], car["summary"]["total_seconds"]] for car in cars]
        (result,) = client.get(f"/api/entry?id={out}").json["results"]
        shown = [[*row[:2], row[result["columns"].index("Total")]] for row in result["rows"]]
        assert shown == [[*row[:2], f"{row[2]:.3f} s"] for row in sorted(printed)]
    assert {race["name"] for race in client.get("/api/list").json["races"]} == {"duel", "board"}


def test_a_video_is_served_in_ranges_and_no_other_file_is(root, client):
    write(root / "a" / VIDEO, b"0123456789")
    (clip,) = client.get("/api/entry?id=a").json["clips"]
    address = f"/video?id=a&file={clip['views']['Broadcast']}"
    with client.get(address, headers={"Range": "bytes=2-4"}) as part:
        assert (part.status_code, part.data, part.mimetype) == (206, b"234", "video/mp4")
    write(root.parent / "other" / VIDEO, b"private")
    for query in ("id=a&file=a/settings.json", f"id=a&file=../other/{VIDEO}", f"id=../other&file={VIDEO}"):
        assert client.get(f"/video?{query}").status_code == 404


def test_links_are_not_followed_out_of_the_folder(root, client):
    shutil.copytree(root / "a", outside := root.parent / "outside")
    write(outside / VIDEO, b"private")
    (root / "linked").symlink_to(outside)
    shutil.copytree(root / "a", root / "b")
    for key in ("a/settings.json", f"a/{VIDEO}", "b/mp4", "b/metrics", "b/model"):
        shutil.rmtree(root / key, ignore_errors=True)
        (root / key).unlink(missing_ok=True)
        (root / key).parent.mkdir(parents=True, exist_ok=True)
        (root / key).symlink_to(outside / key[2:])
    assert runs(client).keys() == {"a", "b"}
    for name in "ab":
        page = client.get(f"/api/entry?id={name}").json
        assert "outside the dashboard's folder" in page["run"]["problems"][0]
        assert "outside the dashboard's folder" in lap_of(client, name)["message"]
        assert (page["clips"], client.get(f"/video?id={name}&file={name}/{VIDEO}").status_code) == ([], 404)


def test_only_requests_that_read_and_are_addressed_to_loopback_are_answered(client):
    def status(host):
        return client.get("/api/list", headers={"Host": host}).status_code

    assert {status(host) for host in ("localhost:9000", "127.0.0.1:8050", "[::1]:1")} == {200}
    assert {status(host) for host in ("a.example", "localhost.a.example", "127.0.0.1:1@a.example")} == {400}
    assert client.post("/api/list").status_code == 405
    policy = client.get("/").headers["Content-Security-Policy"]
    assert ("default-src 'none'" in policy, "unsafe" in policy) == (True, False)


def test_a_busy_port_and_a_missing_folder_are_clear_errors(root):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for arguments, message in (
            ([root, "--port", taken.getsockname()[1]], "already in use. Choose another with --port"),
            ([root.parent / "run"], "no folder .* Did you mean runs"),
            ([root / "a/settings.json"], "is not a folder"),
            ([root / "a/settings.json/b"], "no folder"),
            (["s3://bucket/runs"], "on this machine"),
        ):
            with pytest.raises(InputError, match=message):
                CliRunner().invoke(main.racecar, ["dashboard", *map(str, arguments)], catch_exceptions=False)


def test_the_command_serves_on_loopback_without_torch_until_ctrl_c(root):
    program = "from racecar_rl.report.dashboard import driver; from racecar_rl.cli.main import main; "
    program += f"driver.NICENESS = {os.nice(0)}; main()"
    command = [sys.executable, "-P", "-c", program, "dashboard", "--port", 0]
    with started(
        command, cwd=root.parent, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as server:
        address = server.stdout.readline().split()[-1]
        assert address.startswith("http://127.0.0.1:")
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        wait_until(lambda: "camera" in (json.load(direct.open(f"{address}api/lap?id=a", timeout=100)) or {}))
        assert "libtorch" not in Path(f"/proc/{server.pid}/maps").read_text()
        server.send_signal(signal.SIGINT)
        assert (server.communicate(timeout=100)[1].strip(), server.returncode) == ("", 130)
