"""Downloading DeepRacer's car and worlds. The real files come from an archive, or from it over loopback."""

import functools
import http.server
import io
import json
import shutil
import tarfile
import threading
from pathlib import Path

import pytest

from racecar_rl.errors import InputError, RacecarError
from racecar_rl.track import download as web
from racecar_rl.track.load import download_folder, load_track
from racecar_rl.track.simapp import has_car, listing, simapp_folder, world_file
from support.commands import in_process, racecar
from support.data import shared_data

TRACK = "reInvent2019_track"
MESH = f"meshes/{TRACK}/{TRACK}.dae"
WHEEL = "meshes/deepracer/left_rear_wheel.STL"


def download(*arguments):
    return in_process("tracks", "download", *arguments)["tracks"]


def files_in(folder):
    return {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


class Files(http.server.SimpleHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(path := self.path.removeprefix("/bundle/"))
        if fault := self.server.faults.get(path):
            self.send_response(503 if fault == "unavailable" else 200)
            self.send_header("Content-Length", "9" if fault == "cut" else "5")
            self.end_headers()
            self.wfile.write(b"other")
        else:
            super().do_GET()

    def log_message(self, *_): ...


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    folder = tmp_path_factory.mktemp("checkout")
    subfolder = folder / "deepracer-simapp"
    with tarfile.open(shared_data("simapp.tar.xz")) as archive:
        for member in archive:
            if member.isfile():
                (subfolder / member.name).parent.mkdir(parents=True, exist_ok=True)
                (subfolder / member.name).write_bytes(archive.extractfile(member).read())
    return subfolder


@pytest.fixture(autouse=True)
def server(checkout, tmp_path, monkeypatch):
    """On loopback, and in place of the default address."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = functools.partial(Files, directory=checkout)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.asked, server.faults = [], {}
        server.url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(web, "SIMAPP_URL", server.url)
        threading.Thread(target=server.serve_forever, args=[0.005], daemon=True).start()
        yield server
        server.shutdown()


def test_a_track_comes_with_the_car_and_its_own_world_and_no_other(server, checkout):
    (result,) = download(TRACK)
    stored = files_in(simapp_folder())
    assert result == {
        "name": TRACK,
        "file": str(download_folder() / f"{TRACK}.npy"),
        "world": str(world_file(load_track(TRACK))),
    }
    assert stored.items() <= files_in(checkout / "bundle").items()
    assert {MESH, WHEEL, f"meshes/{TRACK}/textures/wall.png", "models/bot_car/model.sdf"} <= set(stored)
    assert sum(path.endswith(".urdf") for path in stored) == 4
    assert not any("reinvent" in path for path in stored)
    assert len(server.asked) == len(set(map(stored.get, server.asked)))


def test_only_what_is_absent_or_damaged_is_fetched_again(server):
    download(TRACK)
    whole = files_in(simapp_folder())
    server.asked.clear()
    download(TRACK)
    assert not server.asked
    (simapp_folder() / MESH).unlink()
    (simapp_folder() / "models/bot_car/model.sdf").write_text("damaged")
    download(TRACK)
    assert server.asked == ["models/bot_car/model.sdf", MESH]
    assert files_in(simapp_folder()) == whole


@pytest.mark.parametrize(
    ("path", "fault", "message"),
    [(WHEEL, "cut", "closed before the end"), (MESH, "other", "checksum"), (MESH, "unavailable", "503")],
)
def test_a_download_that_stops_does_not_look_whole_and_can_go_on(server, path, fault, message):
    server.faults[path] = fault
    with pytest.raises(RacecarError, match=message) as raised:
        download(TRACK)
    assert raised.value.exit_status == 1
    assert (has_car(), world_file(load_track(TRACK))) == (path == MESH, None)
    assert not (simapp_folder() / path).exists()
    server.faults.clear()
    server.asked.clear()
    download(TRACK)
    assert (server.asked[0], bool(world_file(load_track(TRACK)))) == (path, True)


def test_the_files_that_mark_a_part_as_whole_come_last():
    assert list(listing().car)[-1] == "urdf/deepracer/deepracer_single_cam.urdf"
    assert all(list(files)[-1] == f"worlds/{name}.world" for name, files in listing().worlds.items())


def test_a_texture_that_the_commit_lacks_is_no_error(server):
    download("reinvent_wood")
    assert world_file(load_track("reinvent_wood"))


def test_a_track_without_a_world_still_gets_its_route_and_the_car(monkeypatch, caplog):
    monkeypatch.delitem(listing().worlds, TRACK)
    assert download(TRACK)[0]["world"] is None
    assert (has_car(), load_track(TRACK).name) == (True, TRACK)
    assert "no world" in caplog.text


@pytest.mark.parametrize("option", ["--route-only", "--url"])
def test_the_route_can_be_fetched_alone(server, option):
    download(TRACK, option, *[f"{server.url}/bundle/routes"] * (option == "--url"), "--out", "mine")
    assert server.asked == [f"routes/{TRACK}.npy"]
    assert list(files_in(Path.cwd())) == [f"mine/{TRACK}.npy"]


def test_a_route_that_does_not_match_its_checksum_is_not_stored(server):
    server.faults[f"routes/{TRACK}.npy"] = "other"
    with pytest.raises(RacecarError, match="checksum"):
        download(TRACK)
    assert not files_in(Path.cwd())


def test_a_route_that_was_removed_is_asked_of_the_commit_that_has_it(server, monkeypatch):
    monkeypatch.setattr(web, "SIMAPP_URL", f"{server.url}/{web.SIMAPP_COMMIT}")
    with pytest.raises(InputError, match="no file at"):
        download("2022_reinvent_champ")
    (path,) = server.asked
    assert path.startswith("/2fc2d75c")
    assert path.endswith("/bundle/routes/2022_reinvent_champ.npy")


def test_a_misspelt_name_is_refused_before_any_request(server):
    with pytest.raises(InputError, match=f"Did you mean {TRACK}"):
        download("reinvent_base", TRACK.lower())
    assert not server.asked


def test_the_world_is_used_for_its_own_road_alone(tmp_path):
    download(TRACK, "reinvent_base", "--out", "mine")
    track = load_track(f"mine/{TRACK}.npy")
    assert (
        world_file(track) == world_file(track.reversed()) == world_file(track.without_repeats()) is not None
    )
    shutil.copy("mine/reinvent_base.npy", f"{TRACK}.npy")
    assert world_file(load_track(f"{TRACK}.npy")) is None


@pytest.mark.parametrize("kind", ["checkout", "bundle", "tar", "zip"])
def test_a_checkout_or_an_archive_needs_no_server(server, checkout, kind):
    source = {"checkout": checkout, "bundle": checkout / "bundle"}.get(kind)
    download(TRACK, "--from", source or shutil.make_archive("simapp", kind, checkout.parent, checkout.name))
    assert world_file(load_track(TRACK))
    assert not server.asked


def test_progress_goes_to_stderr_and_the_result_to_stdout():
    result = racecar("tracks", "download", TRACK, "--from", shared_data("simapp.tar.xz"), "--json")
    count = len(files_in(simapp_folder()))
    assert json.loads(result.stdout)["tracks"][0]["name"] == TRACK
    assert f"{count}/{count} files" in result.stderr


def test_an_archive_writes_nothing_but_the_listed_files(checkout, tmp_path):
    with tarfile.open("odd.tar", "w") as archive:
        link = tarfile.TarInfo("bundle/meshes")
        link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path)
        archive.addfile(link)
        for name in (f"{tmp_path}/stray", "bundle/../../stray", "bundle/worlds/stray"):
            archive.addfile(tarfile.TarInfo(name), io.BytesIO())
        archive.add(checkout / "bundle", "bundle")
    download(TRACK, "--from", "odd.tar")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["data", "odd.tar"]
    assert set(files_in(simapp_folder())) == {*listing().car, *listing().worlds[TRACK]}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--from", "absent"), "Cannot unpack .*absent: No such file"),
        (("--from", "."), "does not hold the simapp's bundle/routes"),
        (("--from", "text.zip"), "is not a tar or zip archive"),
        (("--from", "cut.tar.xz"), "is damaged"),
        (("--from", "edited"), "does not match its checksum"),
        (("--from", "http://127.0.0.1/simapp"), "on this machine"),
        (("--from", ".", "--url", "http://127.0.0.1/simapp"), "either --from or --url"),
    ],
)
def test_a_bad_source_is_refused_and_nothing_is_stored(arguments, message, tmp_path):
    Path("text.zip").write_text("Sign in")
    Path("cut.tar.xz").write_bytes(shared_data("simapp.tar.xz").read_bytes()[:100_000])
    Path("edited/routes").mkdir(parents=True)
    Path(f"edited/routes/{TRACK}.npy").write_text("edited")
    with pytest.raises(InputError, match=message):
        download(TRACK, *arguments)
    assert not (tmp_path / "data").exists()
