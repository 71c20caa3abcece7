"""The studio without a class, in a browser."""

import math
import tarfile
import zipfile
from types import SimpleNamespace

import psutil
import pytest

from racecar_rl.race.rewards.params import KEYS
from racecar_rl.sim import car
from racecar_rl.studio.catalogue import PARAMS
from racecar_rl.studio.workshop import MAX_DRAWN_TRACKS
from support.browser import browser, page  # noqa: F401
from support.commands import racecar
from support.studio import DRAFT, REWARD, studio

expect = pytest.importorskip("playwright.sync_api").expect


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with studio(tmp_path_factory.mktemp("runs") / "spring, 7b") as server:
        yield server


def test_from_an_empty_page_to_a_lapping_car_its_video_and_its_files(server, page):  # noqa: F811
    (server.folder / "model-1").mkdir()  # the user's own
    page.goto(server.facts["url"])
    expect(page.locator(".findings")).to_contain_text("It runs")
    assert "key" not in page.url
    page.get_by_role("button", name="Draw a track").click()
    page.locator(".drawing circle").nth(5).press("Delete")
    page.get_by_role("button", name="Use this track").click()
    expect(page.get_by_role("radio", name="drawn 1")).to_be_checked()
    page.get_by_role("button", name="straight at 2 m/s").press("ArrowUp")
    page.get_by_label("Steps of training").select_option("50000")
    page.get_by_role("button", name="Train", exact=True).click()
    expect(page.locator(".side")).to_contain_text("s a lap")
    page.wait_for_function("() => document.querySelector('video')?.duration > 5")
    (model,) = server.teacher("GET", "desk")["models"]
    assert "already" in server.teacher.refusal("POST", f"models/{model['id']}/film")[1]
    assert '"speed": 2.1' in (server.folder / "model-2/model/model_metadata.json").read_text()

    for title, lists in (
        ("File for the car", lambda path: tarfile.open(path).getnames()),  # noqa: SIM115
        ("Files for a virtual race", lambda path: zipfile.ZipFile(path).namelist()),
    ):
        with page.expect_download() as download:
            page.get_by_role("button", name=title).click()
        assert any(name.endswith("model_metadata.json") for name in lists(download.value.path()))
    page.get_by_role("link", name="Race", exact=True).click()
    expect(page.locator(".order li")).to_have_count(2)
    page.go_back()
    page.get_by_role("button", name="model-2").click()
    page.get_by_role("link", name="Drive against it").click()
    expect(page.locator(".outcome")).to_contain_text("to start")
    page.keyboard.down("ArrowUp")
    expect(page.locator(".outcome")).to_have_text("Off the track")


def test_the_editor_completes_params_and_marks_an_error_at_its_line(server, page):  # noqa: F811
    page.goto(server.facts["url"])
    page.locator(".editor").click()
    page.keyboard.press("Control+A")
    page.keyboard.type('def reward_function(params):\nreturn 1 / 0 + params["track_w')
    expect(page.locator(".ace_tooltip", has_text=PARAMS["track_width"])).to_be_visible()
    page.keyboard.press("Enter")
    expect(page.locator(".findings")).to_contain_text('return 1 / 0 + params["track_width"]')
    expect(page.locator(".ace_gutter-cell.ace_error")).to_contain_text("2")
    assert set(PARAMS) == set(KEYS)


def test_an_idle_tab_never_saves_over_newer_work(server, page):  # noqa: F811
    page.goto(server.facts["url"])
    expect(page.locator(".workshop")).to_be_visible()
    me, newer = server.teacher("POST", "session"), DRAFT | {"reward": "# typed in another tab"}
    name = f"racecar-draft-{me['studio']}-{me['id']}"
    page.evaluate("([name, draft]) => localStorage.setItem(name, JSON.stringify(draft))", [name, newer])
    with page.expect_response("**/api/draft"):
        page.locator("main > *").dispatch_event("refresh")
    assert server.teacher("GET", "catalogue")["draft"]["reward"] == newer["reward"]
    server.teacher("PUT", "draft", DRAFT)

    other = page.context.new_page()
    other.goto(f"{server.url}style.css")
    other.evaluate("localStorage.removeItem('racecar-key')")  # as signing out does
    expect(page.get_by_text("The studio is locked")).to_be_visible()


def test_a_person_drives_the_simulators_bicycle(server, page):  # noqa: F811
    model = car.car_model("deepracer-v5")
    commands = [(math.sin(step / 20) / 2, 1 + step % 100 / 40) for step in range(300)]
    state = SimpleNamespace(x=0.0, y=0.0, yaw=0.0, speed=0.0, steering=0.0, yaw_rate=0.0)
    constants = SimpleNamespace(**{name: model[name].tolist() for name in model.dtype.names})
    for steering, speed in commands:
        car._follow(state, constants, steering, speed, constants.grip)
    page.goto(server.facts["url"])
    theirs = page.evaluate(
        """async ([model, commands]) => {
            const { follow } = await import("/studio/bicycle.js");
            const car = { x: 0, y: 0, yaw: 0, speed: 0, steering: 0, yawRate: 0 };
            for (const command of commands) follow(car, model, ...command);
            return [car.x, car.y, car.yaw];
        }""",
        [{name: float(model[name]) for name in car.BICYCLE}, commands],
    )
    assert theirs == pytest.approx([state.x, state.y, state.yaw])


def test_ones_own_reward_has_all_of_python_but_runs_so_only_when_asked(server, tmp_path):
    reward = f"import numpy\nopen({str(tmp_path / 'ran')!r}, 'w')\n{REWARD}"
    assert "sandbox" in server.teacher.check(reward, "checks?is_automatic")["error"]
    assert not (tmp_path / "ran").exists()
    assert "error" not in server.teacher.check(reward)
    assert (tmp_path / "ran").exists()


def test_it_stays_on_loopback_and_nobody_can_join(server):
    sockets = psutil.Process(server.process.pid).net_connections()
    assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}
    assert server.stranger.refusal("POST", "join", {"code": "", "name": "x"})[0] == 403
    assert server.stranger.refusal("GET", "list")[0] == 401
    assert "for --class" in racecar("studio", "--listen", "0.0.0.0").stderr


def test_a_drawing_that_crosses_itself_is_refused_with_the_place(server):
    eight = [[5 + 4 * math.sin(k / 10), 5 + 2 * math.sin(k / 5)] for k in range(62)]
    status, message = server.teacher.refusal("POST", "tracks", {"points": eight, "width": 0.8})
    assert status == 400 and "runs into the road at (5." in message


def test_only_students_have_a_limit_on_drawn_tracks(server):
    circle = [[5 + 2 * math.cos(k / 5), 5 + 2 * math.sin(k / 5)] for k in range(31)]
    for _ in range(MAX_DRAWN_TRACKS + 1):
        server.teacher("POST", "tracks", {"points": circle, "width": 0.8})
