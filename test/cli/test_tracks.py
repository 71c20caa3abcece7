import http.server
import io
import json
import re
import threading
from contextlib import suppress

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from racecar_rl.cli.main import racecar
from racecar_rl.errors import InputError, RacecarError
from racecar_rl.track import download
from racecar_rl.track.load import MAX_FILE_SIZE, download_folder, load_track
from support.tracks import square, with_repeats


def npy(track):
    np.save(file := io.BytesIO(), track.rows)
    return file.getvalue()


DEFAULT_URL = download.SIMAPP_URL
BOX = npy(with_repeats(square(4), [2]))


def tracks(*arguments):
    return (
        CliRunner()
        .invoke(racecar, ["tracks", *arguments], standalone_mode=False, catch_exceptions=False)
        .stdout
    )


class Routes(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        name = self.path.removeprefix("/routes/").removesuffix(".npy")
        if name == "silent":
            self.server.over.wait(10)
            return
        body = {"page": b"<html>Sign in</html>", "huge": bytes(MAX_FILE_SIZE + 2**20)}.get(name, BOX)
        body = npy(square(5)) if name.endswith("_ccw") else body
        is_gone = name.endswith("champ") and not name.startswith("2fc2d75c")
        self.send_response(404 if is_gone else {"missing": 404, "broken": 503}.get(name, 200))
        self.send_header("Content-Length", str(len(body) + (name == "short")))
        self.end_headers()
        with suppress(ConnectionError):
            while name == "slow" and body and not self.server.over.wait(0.05):
                body = body[self.wfile.write(body[:1]) :]
            self.wfile.write(body)

    def log_message(self, *_): ...


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    """On loopback, and in place of the default address."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("RACECAR_TRACKS", raising=False)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Routes) as server:
        server.asked, server.over = [], threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}/routes"
        monkeypatch.setattr(download, "SIMAPP_URL", server.url)
        threading.Thread(target=server.serve_forever, args=[0.005], daemon=True).start()
        yield server
        server.over.set()
        server.shutdown()


def test_the_list_has_every_track_and_reports_a_broken_file(tmp_path, monkeypatch, server):
    (tmp_path / "mine.npy").write_bytes(BOX)
    (tmp_path / "damaged.npy").write_bytes(BOX[:200])
    monkeypatch.setenv("RACECAR_TRACKS", str(tmp_path))
    result = json.loads(tracks("list", "--json"))
    listed = {each["name"]: (each["length_m"], each["width_m"], each["sense"]) for each in result["tracks"]}
    assert listed["mine"] == (16, 1, "anticlockwise")
    assert (listed["lagoon"][2], listed["sprint"][2]) == ("clockwise", "open")
    assert "cut short" in result["failures"][str(tmp_path / "damaged.npy")]
    assert "mine 16.00 1.00 15 anticlockwise" in " ".join(tracks("list").split())
    assert not server.asked


def test_show_replaces_only_a_picture_that_was_named(tmp_path):
    (tmp_path / "box.npy").write_bytes(BOX)
    assert "15 waypoints, anticlockwise" in tracks("show", "box.npy")
    first = (tmp_path / "box.png").read_bytes()
    assert Image.open(io.BytesIO(first)).size == (1280, 960)
    with pytest.raises(InputError, match="exists"):
        tracks("show", "box.npy", "--reverse")
    with pytest.raises(InputError, match=r"must name a \.png"):
        tracks("show", "box.npy", "--out", "box.npy")
    assert (tmp_path / "box.png").read_bytes() == first
    result = json.loads(
        tracks("show", "box.npy", "--reverse", "--waypoints", "unique", "--out", "box.png", "--json")
    )
    assert (result["waypoints"], result["sense"]) == (14, "clockwise")
    assert (tmp_path / "box.png").read_bytes() != first


def test_an_unknown_track_is_not_fetched_unasked(server):
    with pytest.raises(InputError, match="racecar tracks download Monaco"):
        tracks("show", "Monaco")
    assert not server.asked


def test_a_downloaded_track_is_found_by_name(server):
    result = json.loads(tracks("download", "box", "v1.2.npy", "box.npy", "--url", server.url, "--json"))
    assert [each["name"] for each in result["tracks"]] == ["box", "v1.2"]
    assert server.asked == ["/routes/box.npy", "/routes/v1.2.npy"]
    assert load_track("box").length == 16
    assert "v1.2" in tracks("list")


def test_the_default_address_names_a_commit_and_not_a_branch():
    assert re.search(r"/deepracer-simapp/[0-9a-f]{40}$", DEFAULT_URL)


@pytest.mark.parametrize("name", ["2022_reinvent_champ", "2024_reinvent_champ"])
def test_a_world_that_exists_only_by_direction_comes_anticlockwise_under_its_plain_name(name, server):
    tracks("download", name, "--url", server.url)
    assert server.asked[-1] == f"/routes/{name}_ccw.npy"
    assert json.loads(tracks("show", name, "--json"))["length_m"] == 20


def test_a_track_that_was_removed_comes_from_a_commit_that_has_it_with_its_own_waypoints(server):
    commit = DEFAULT_URL.split("/")[-1]
    tracks("download", "2022_reinvent_champ", "--url", f"{server.url}/{commit}")
    assert json.loads(tracks("show", "2022_reinvent_champ", "--json"))["waypoints"] == 15


def test_a_download_never_replaces_a_different_file(server, tmp_path):
    arguments = ["download", "box", "--url", f"{server.url}/more/", "--out", "mine"]
    assert tracks(*arguments) == tracks(*arguments) == "box: mine/box.npy\n"
    assert server.asked[0] == "/routes/more/box.npy"
    (tmp_path / "mine/box.npy").write_bytes(b"edited")
    with pytest.raises(InputError, match="differs"):
        tracks(*arguments)
    assert (tmp_path / "mine/box.npy").read_bytes() == b"edited"


@pytest.mark.parametrize(
    ("name", "status", "message"),
    [
        ("missing", 2, "no track at http"),
        ("page", 2, "no rows of numbers"),
        ("huge", 2, "larger than the limit"),
        ("broken", 1, "status 503"),
        ("short", 1, "closed before the end"),
        ("silent", 1, "within 0.3 s"),
        ("slow", 1, "within 0.3 s"),
    ],
)
def test_a_failed_download_says_why_and_writes_nothing(name, status, message, monkeypatch, server):
    if "within" in message:
        monkeypatch.setattr(download, "TIMEOUT", 0.3)
    with pytest.raises(RacecarError, match=message) as raised:
        tracks("download", name, "--url", server.url)
    assert raised.value.exit_status == status
    assert not download_folder().exists()


@pytest.mark.parametrize(
    "name", ["../box", "a/b", "a\\b", "..", ".hidden", "", "a b", "a%2Fb", "a\n", "a" * 300]
)
def test_a_name_that_could_leave_the_folder_is_refused_before_any_request(name, server):
    with pytest.raises(InputError, match="not a track's name"):
        tracks("download", "box", name)
    assert not server.asked


def test_only_a_web_address_is_accepted(server, tmp_path):
    (tmp_path / "box.npy").write_bytes(BOX)
    for url in (tmp_path.as_uri(), "", "routes", f"{server.url}?raw", f"{server.url} x"):
        with pytest.raises(InputError, match="address of a folder"):
            tracks("download", "box", "--url", url)
    assert not server.asked


def test_generate_writes_the_tracks_that_the_seeds_name(tmp_path):
    written = json.loads(tracks("generate", "--seed", "6", "--count", "2", "--out", "new", "--json"))[
        "tracks"
    ]
    assert [track["file"] for track in written] == [str(tmp_path / f"new/random_{n}.npy") for n in (6, 7)]
    np.testing.assert_array_equal(load_track("new/random_7.npy").rows, load_track("random:7").rows)


def test_generate_may_be_repeated_but_replaces_no_other_file(tmp_path):
    assert tracks("generate") == tracks("generate")
    (tmp_path / "random_0.npy").write_bytes(BOX)
    with pytest.raises(InputError, match="differs"):
        tracks("generate")
    assert (tmp_path / "random_0.npy").read_bytes() == BOX


@pytest.mark.parametrize("arguments", [("--out", "one.npy"), ("--seed", str(2**32 - 1), "--count", "2")])
def test_generate_writes_nothing_when_refused(tmp_path, arguments):
    with pytest.raises(InputError, match=arguments[0]):
        tracks("generate", *arguments)
    assert not list(tmp_path.iterdir())
