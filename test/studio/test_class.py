"""One class, on a real server. The tests share its students and their models."""

import csv
import io
import re
import time
import zipfile
from types import SimpleNamespace

import pytest

from racecar_rl.studio import people
from racecar_rl.studio.job_queue import KEPT_JOBS
from racecar_rl.studio.server import make_app
from support.browser import PHONE, browser, fits_its_window, page  # noqa: F401
from support.commands import environment, racecar, wait_until
from support.studio import DRAFT, REWARD, Client, classroom

expect = pytest.importorskip("playwright.sync_api").expect
MARKUP = "=<img src=x onerror=alert(1)>"
RACE = {"name": "Heats", "track": "oval", "laps": 2}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with classroom(
        tmp_path_factory.mktemp("class"), "--steps", 50_000, env=environment(SECRET="1")
    ) as server:
        yield server


@pytest.fixture(scope="module")
def ada(server):
    student = server.join("Ada")
    student.model = student.train()
    return student


@pytest.fixture(scope="module")
def ben(server, ada):
    student = server.join(MARKUP)
    student.model = student.train(actions=[[angle, 1] for angle in (-30, 0, 30)])
    return student


def entered(student, race):
    return student.finished(student("POST", f"races/{race['id']}/entries", {"model": student.model["id"]}))


def test_a_students_model_laps_and_comes_with_its_generations(ada):
    assert ada.model["outcome"]["test"]["completed"] > 0
    first, *_, last = ada("GET", f"jobs/{ada.model['id']}/replay")["generations"]
    assert first["progress"] < last["progress"]
    assert [run["id"] for run in ada("GET", "list")["runs"]] == ["model-1"]


def test_every_route_but_the_pages_needs_a_key_and_a_cookie_changes_nothing(server, ada):
    cookie = server.teacher.request("POST", "api/session").headers["Set-Cookie"]
    assert "HttpOnly" in cookie and "SameSite=Strict" in cookie and server.teacher.key not in cookie
    cookie = cookie.partition(";")[0]
    rules = make_app(
        SimpleNamespace(people=SimpleNamespace(get=lambda _: {"reading_key": ""}))
    ).url_map.iter_rules()
    routes = [
        (method, re.sub("<.*?>", "1", rule.rule[1:]))
        for rule in rules
        for method in rule.methods - {"HEAD", "OPTIONS"}
        if rule.rule.startswith(("/api", "/video")) and rule.rule != "/api/join"
    ]
    assert len(routes) > 30
    for method, route in routes:
        for key in ("", "guess", cookie.partition("=")[2], server.facts["join_code"]):
            assert Client(server.url, key).request(method, route, {}).status == 401, route
        assert (server.stranger.request(method, route, {}, Cookie=cookie).status == 401) == (method != "GET")
        if (
            route.startswith("api/class")
            or re.search("heats|ghosts|close", route)
            or (method, route) == ("POST", "api/races")
        ):
            assert ada.request(method, route, {}).status == 403, route


@pytest.mark.parametrize(
    "header", [{"Host": "other.example"}, {"Origin": "http://other.example"}, {"Origin": "null"}]
)
def test_other_sites_are_refused_even_with_a_key(server, header):
    for method, route in (("GET", ""), ("GET", "api/class"), ("POST", "api/join"), ("PUT", "api/draft")):
        response = server.teacher.request(method, route, DRAFT, **header)
        assert response.status in (400, 403) and re.search(b"own address|Other sites", response.data)


def test_a_student_cannot_reach_anothers_work(server, ada, ben):
    number, race = ada.model["id"], server.teacher("POST", "races", RACE)
    export = ada.finished(ada("POST", f"models/{number}/export", {"format": "car"}))
    assert ada.request("GET", f"api/jobs/{export['id']}/file").data[:2] == b"\x1f\x8b"
    for method, route, body in (
        *(("GET", f"jobs/{number}{part}", None) for part in ("", "/replay")),
        ("GET", f"jobs/{export['id']}/file", None),
        ("GET", f"models/{number}/draft", None),
        ("POST", f"jobs/{number}/stop", None),
        ("PUT", f"models/{number}/name", {"name": "mine"}),
        ("POST", f"models/{number}/film", None),
        ("POST", f"models/{number}/export", {"format": "car"}),
        ("POST", "models", DRAFT | {"parent": number}),
        ("POST", "matches", {"models": [ben.model["id"], number]}),
        ("POST", f"races/{race['id']}/entries", {"model": number}),
        ("POST", "models", DRAFT | {"track": str(server.folder / "students/1/model-1/tracks/oval.npy")}),
    ):
        assert ben.refusal(method, route, body)[0] == 404, route
    hers = f"students/{ada('POST', 'session')['id']}/model-1"
    video = server.teacher("GET", f"entry?id={hers}")["clips"][0]["views"]["Top"]
    assert server.teacher.request("GET", f"video?id={hers}&file={video}").status == 200
    for way in ("", "../../"):
        assert ben("GET", f"entry?id={way}{hers}") == {"missing": True}
        assert ben.request("GET", f"video?id=model-1&file={way}{video}").status == 404


def test_a_students_reward_is_sandboxed_in_checks_and_in_training(server, ada, tmp_path):
    reads = ada.check("import os\ndef reward_function(params):\n    return float(os.environ['SECRET'])")
    assert reads["line"] == 3 and "sandbox" in reads["error"] and str(server.folder) not in reads["error"]
    writes = REWARD.replace("return", f"open({str(tmp_path / 'out')!r}, 'w')\n    return")
    job = ada.finished(ada("POST", "models", DRAFT | {"reward": writes}))
    assert job["state"] == "failed" and "cannot open files" in job["outcome"]["error"]
    assert not (tmp_path / "out").exists()
    assert "never ends" in ada.check("def reward_function(params):\n    while True: pass")["error"]
    assert "error" not in ada.check(REWARD)


def test_the_heat_map_shows_what_each_place_and_action_pays(ada):
    reward = "def reward_function(p):\n    return p['steering_angle'] + p['is_left_of_center']"
    reward += " - 100 * p['is_offtrack']"
    job = ada.finished(ada("POST", "checks", DRAFT | {"reward": reward}))
    heat = ada("GET", f"jobs/{job['id']}/replay")["heat"]
    for (angle, _), stations in zip(DRAFT["actions"], heat["values"], strict=True):
        for lanes in stations:
            assert [lanes[k] - angle for k in (0, 1, 3, 5, 7, 8)] == [-100, 0, 0, 1, 1, -99]
    (x0, y0), (x1, y1), (left_x, left_y) = (
        heat["corners"][0][0],
        heat["corners"][1][0],
        heat["corners"][0][-1],
    )
    assert (x1 - x0) * (left_y - y0) - (y1 - y0) * (left_x - x0) > 0


def test_a_job_can_still_be_read_after_a_newer_one_has_replaced_it(ada):
    first = ada.finished(ada("POST", "checks", DRAFT))
    newer = [ada("POST", "checks", DRAFT) for _ in range(KEPT_JOBS)]
    assert "heat" in ada("GET", f"jobs/{first['id']}/replay")
    *replaced, latest = [ada.finished(job)["state"] for job in newer]
    assert latest == "done" and set(replaced) <= {"done", "cancelled"}
    last = ada("POST", "checks", DRAFT)
    assert ada.refusal("GET", f"jobs/{first['id']}")[0] == 404
    route = f"models/{ada.model['id']}/export"
    exports = [ada("POST", route, {"format": "car"}) for _ in range(2)]
    assert [ada.finished(job)["state"] for job in (last, *exports)] == ["done"] * 3


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"steps": 50_001}, "at most 50,000 steps"),
        ({"reward": "#" * 100_001}, "at most 100000 characters"),
        ({"actions": [[0, 1], [0, 1]]}, "two different actions"),
        ({"actions": [[0, 1], [45, 1]]}, "actions cannot be used"),
        ({"sandbox": False}, "sandbox cannot be used"),
        ({"car": "../car.yaml"}, "car cannot be used"),
    ],
)
def test_limits_are_stated(ada, changes, cause):
    status, message = ada.refusal("POST", "models", DRAFT | changes)
    assert status == 400 and cause in message


def test_the_queue_is_fair_and_a_run_can_be_stopped(server, ada, ben):
    slow = DRAFT | {"steps": 50_000, "reward": REWARD.replace("return", "sum(range(9000))\n    return")}
    first, second = ada("POST", "models", slow), ben("POST", "models", DRAFT)
    assert ada.refusal("POST", "models", DRAFT)[0] == 409
    wait_until(lambda: ada("GET", f"jobs/{first['id']}")["state"] == "running")
    assert ben("GET", "desk")["models"][0]["place"] == 1
    ben("POST", f"jobs/{second['id']}/stop")
    ada("POST", f"jobs/{first['id']}/stop")
    assert ben.finished(second)["state"] == "cancelled"
    assert 0 < ada.finished(first)["outcome"]["steps"] < 50_000


def test_a_race_ranks_limits_closes_and_is_exported(server, ada, ben):
    race = server.teacher("POST", "races", RACE | {"name": "Ranked", "ranking": "mean", "max_entries": 1})
    route = f"races/{race['id']}"
    laps = [entered(student, race)["outcome"]["results"][0]["laps"] for student in (ada, ben)]
    board = ben("GET", route)
    assert [(row["name"], row["position"]) for row in board["standings"]] == [("Ada", 1), (MARKUP, 2)]
    assert [row["time"] for row in board["standings"]] == pytest.approx([sum(x) / 2 for x in laps], abs=1e-3)
    assert len(board["mine"]) == 1
    clone = ada.train(parent=ada.model["id"], steps=10_000, actions=[*DRAFT["actions"], [0, 2]])
    assert "allows 1" in ada.refusal("POST", f"{route}/entries", {"model": clone["id"]})[1]

    server.teacher("POST", f"{route}/heats")
    assert ben.refusal("POST", f"{route}/entries", {"model": ben.model["id"]}) == (
        403,
        "This race has closed.",
    )
    (final,) = server.teacher("GET", f"{route}/heats")["heats"]
    assert server.teacher.finished(final)["state"] == "done"
    table = server.teacher.request("GET", "api/class/results.csv").data.decode("utf-8-sig")
    rows = [(x["round"], x["name"]) for x in csv.DictReader(io.StringIO(table)) if x["race"] == "Ranked"]
    assert sorted(rows) == [
        (title, name) for title in ("Final", "Leaderboard") for name in (f"'{MARKUP}", "Ada")
    ]
    work = zipfile.ZipFile(io.BytesIO(server.teacher.request("GET", "api/class/work.zip").data))
    (reward,) = (name for name in work.namelist() if name.endswith("-Ada/model-1/reward_function.py"))
    assert work.read(reward).decode() == REWARD
    assert not any(re.search("[<>=]|sqlite", name) for name in work.namelist())

    brief = server.teacher("POST", "races", RACE | {"minutes": 0.001})
    time.sleep(0.1)
    assert ada.refusal("POST", f"races/{brief['id']}/entries", {"model": clone["id"]})[0] == 403


def test_a_heat_that_failed_is_shown_and_raced_again(server, ada, ben, page):  # noqa: F811
    race = server.teacher("POST", "races", RACE | {"name": "Mended", "laps": 1})
    route = f"races/{race['id']}/heats"
    for student in (ada, ben):
        entered(student, race)
    model = server.folder / f"students/{ben('POST', 'session')['id']}/model-1"
    hidden = model.rename(model.with_name("hidden"))
    server.teacher("POST", route)
    server.teacher.finished(server.teacher("GET", route)["heats"][0])
    hidden.rename(model)
    page.goto(server.facts["url"])
    expect(page.locator(".invitation")).to_be_visible()
    page.goto(f"{server.url}#projector={race['id']}")
    expect(page.locator(".message")).to_contain_text("Final failed.")
    page.get_by_role("button", name="Try again").click()
    expect(page.locator(".message")).to_have_count(0)
    (final,) = server.teacher("GET", route)["heats"]
    assert server.teacher.finished(final)["state"] == "done" and len(final["entrants"]) == 2


def test_the_teacher_renames_locks_and_removes(server):
    student, teacher = server.join("Cy"), server.teacher
    me = student("POST", "session")
    route = f"class/students/{me['id']}"
    assert (
        server.stranger.refusal("POST", "join", {"code": server.facts["join_code"], "name": " cY "})[0] == 409
    )
    teacher("PATCH", route, {"name": "Cyrus", "is_locked": True})
    assert student.refusal("POST", "models", DRAFT)[0] == 423
    student("PUT", "draft", DRAFT)
    teacher("PATCH", "class", {"is_closed": True})
    assert (
        server.stranger.refusal("POST", "join", {"code": server.facts["join_code"], "name": "Di"})[0] == 403
    )
    elsewhere = Client(server.url, server.stranger("POST", "join", {"code": me["code"].lower()})["key"])
    assert elsewhere("POST", "session")["name"] == "Cyrus"
    assert elsewhere("GET", "catalogue")["draft"]["reward"] == REWARD
    teacher("PATCH", "class", {"is_closed": False})
    teacher("DELETE", route)
    assert student.refusal("GET", "desk")[0] == 401


def test_a_student_joins_and_enters_by_keyboard_on_a_phone_and_appears_on_the_projector(server, ben, page):  # noqa: F811
    race = server.teacher("POST", "races", RACE | {"name": MARKUP})
    entered(ben, race)
    page.set_viewport_size(PHONE)
    page.goto(f"{server.url}#code={server.facts['join_code']}")
    expect(page.get_by_label("Your name")).to_be_focused()
    page.keyboard.type("Zoë\n")
    page.get_by_label("Steps of training").select_option("25000")
    page.get_by_role("button", name="Train", exact=True).press("Enter")
    expect(page.locator(".side")).to_contain_text("Clone")
    assert fits_its_window(page)
    page.reload()
    expect(page.get_by_role("button", name="model-1")).to_be_visible()
    page.get_by_role("link", name="Races").press("Enter")
    page.get_by_role("link", name=MARKUP).press("Enter")
    page.get_by_role("button", name="Enter a model").press("Enter")
    page.get_by_role("button", name="Enter", exact=True).press("Enter")
    expect(page.locator("td.name")).to_have_count(2)
    assert set(page.locator("td.name").all_inner_texts()) == {MARKUP, "Zoë"}
    assert fits_its_window(page)

    page.goto(server.facts["url"])
    expect(page.locator(".invitation")).to_contain_text(server.facts["join_code"])
    expect(page.locator("td.name", has_text=MARKUP)).to_be_visible()
    page.goto(f"{server.url}#projector={race['id']}")
    expect(page.locator(".order .name")).to_have_count(2)
    assert set(page.locator(".order .name").all_inner_texts()) == {MARKUP, "Zoë"}


def test_a_second_studio_is_refused_the_folder(server):
    result = racecar("studio", server.folder, "--port", 0)
    assert result.returncode == 2 and "Another studio" in result.stderr


def test_guessing_codes_is_slowed(server):
    """Last, since it shuts this address out."""
    statuses = [
        server.stranger.refusal("POST", "join", {"code": "AAAAAA0"})[0] for _ in range(people.WRONG_CODES + 1)
    ]
    assert statuses == [403] * people.WRONG_CODES + [429]
    body = {"code": server.facts["join_code"], "name": "Late"}
    assert server.stranger.refusal("POST", "join", body)[0] == 429
