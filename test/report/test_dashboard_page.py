import contextlib
import itertools
import os
import re
import shutil
import signal
import subprocess
import threading

import pytest
from werkzeug.serving import make_server

from racecar_rl.report.dashboard import driver
from racecar_rl.report.dashboard.server import make_app
from support.browser import PHONE, browser, fits_its_window, page  # noqa: F401
from support.commands import RACECAR, in_process, started, train, wait_until

# ruff: noqa: F811
expect = pytest.importorskip("playwright.sync_api").expect

MARKUP = "<img src=x onerror=alert(1)><b>%{y}&amp;"


@pytest.fixture
def runs(tmp_path):
    return tmp_path / "runs"


@pytest.fixture(autouse=True)
def address(runs, monkeypatch):
    """It outlasts the page, which would otherwise report a lost connection."""
    monkeypatch.setattr(driver, "NICENESS", os.nice(0))  # or other tests would leave it no time
    with contextlib.closing(driver.LapDriver()) as laps:
        server = make_server("127.0.0.1", 0, make_app(runs.resolve, laps), threaded=True)
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield f"http://127.0.0.1:{server.port}/"
        server.shutdown()


def lines(page, measure):
    """The number of points that are plotted for each run."""
    plotted = "chart => document.querySelector(chart)?.calcdata?.map(points => points.length)"
    return page.wait_for_function(plotted, arg=f"[data-measure={measure}]", polling=100).json_value()


def test_a_real_run_appears_and_its_charts_grow_until_it_is_stopped(page, address, runs):
    command = [*RACECAR, "train", "--seconds", 600, "--out", "runs/live"]
    page.goto(address)
    expect(page.get_by_text("No runs here yet")).to_be_visible()
    with started(command, cwd=runs.parent, stderr=subprocess.PIPE, text=True) as trainer:
        assert "Watch it: racecar dashboard\n" in itertools.islice(trainer.stderr, 3)
        page.get_by_role("link", name="live").click()
        (before,) = lines(page, "completion")
        wait_until(lambda: lines(page, "completion")[0] > before)
        expect(page.locator(".state")).to_have_text("training")
        trainer.send_signal(signal.SIGINT)
        expect(page.locator(".state")).to_have_text("stopped")


def test_a_runs_page_replays_its_policy_and_plays_its_race(page, address, runs, trained_run):
    shutil.copytree(trained_run, runs / "a")
    (car,) = in_process("evaluate", runs / "a", "--trials", 1, "--video")["cars"]
    page.goto(f"{address}#run=a")
    expect(page.locator(".result tbody")).to_contain_text(f"{car['laps'][0]['seconds']:.3f} s")
    page.get_by_role("button", name="Top").click()
    duration = "video => video.readyState >= 2 && video.currentSrc.includes('topview') && video.duration"
    wait_until(lambda: page.locator("video").evaluate(duration))
    assert page.locator("video").evaluate(duration) == pytest.approx(car["laps"][0]["seconds"], abs=0.2)

    def pictures():
        return page.locator("canvas").evaluate_all("all => all.map(canvas => canvas.toDataURL())")

    expect(page.locator(".plan")).to_be_visible()
    plan, camera = pictures()
    wait_until(lambda: not {plan, camera} & set(pictures()))
    page.set_viewport_size(PHONE)
    wait_until(lambda: fits_its_window(page))


def test_two_runs_are_compared_and_a_name_of_html_stays_text(page, address, runs, trained_run):
    for name in ("plain", MARKUP):
        shutil.copytree(trained_run, runs / name)
    settings = runs / MARKUP / "settings.json"
    settings.write_text(re.sub(r'"lr": [\d.e-]+', '"lr": 0.25', settings.read_text()))
    table = runs / MARKUP / "metrics/progress.csv"
    table.write_text("seconds,steps,mean_progress\n1,900000,50\n")
    page.goto(address)
    for name in ("plain", MARKUP):
        page.get_by_label(f"Compare {name}").check()
    page.get_by_role("button", name="Compare 2 runs").click()

    assert len(lines(page, "completion")) == 2
    expect(page.locator(".differences tbody tr")).to_have_text([re.compile(r"^lr.*0\.25")])
    expect(page.locator(".differences thead")).to_contain_text(MARKUP)
    hover = """chart => {
        const curveNumber = chart.data.findIndex(line => line.name !== "plain");
        Plotly.Fx.hover(chart, [{ curveNumber, pointNumber: 0 }]);
    }"""
    page.locator("[data-measure=completion]").evaluate(hover)
    expect(page.locator(".hovertext .name")).to_have_text(MARKUP)
    page.get_by_role("button", name="seconds").click()
    expect(page.locator("[data-measure=completion] .xtitle")).to_have_text("seconds")
    page.get_by_role("link", name=MARKUP).click()
    expect(page.locator("h1")).to_have_text(MARKUP)
    assert page.locator("main b, main img").count() == 0


def test_fifty_runs_fit_a_phone_and_a_damaged_one_says_what_is_wrong(page, address, runs):
    for number in range(50):
        (folder := runs / f"{'long' * 20}-{number}" / "metrics").mkdir(parents=True)
        (folder / "progress.csv").write_text(f"seconds,steps,mean_progress\n1,100,{number}\n")
    (folder.parent / "settings.json").write_text('{"format_version": 1, "sett')
    page.set_viewport_size(PHONE)
    page.goto(address)
    page.get_by_role("button", name="Training completion").click()
    expect(page.locator(".figure")).to_have_text([f"{number} %" for number in reversed(range(50))])
    assert fits_its_window(page)
    page.get_by_label("Filter").fill("damaged")
    page.locator("tbody a").click()
    expect(page.locator(".message")).to_contain_text("settings.json is damaged")
    assert lines(page, "completion") == [1]


def test_the_headline_is_the_saved_models_test_on_every_page(page, address, runs):
    tested = train(runs / "a", "--from", "pretrained", "--steps", 2000, "--min-eval-trials", 2)["evaluation"]
    (runs / "a/metrics/progress.csv").write_text(
        "seconds,steps,mean_progress,best_lap_seconds\n1,100,50,1.23\n"
    )
    shutil.copytree(runs / "a", runs / "untested", ignore=shutil.ignore_patterns("best_model.json"))
    summaries = in_process("report", runs / "a", runs / "untested", "--out", runs / "report.html")["runs"]
    report = (runs / "report.html").as_uri()
    headline = f"{tested['completed']} of {tested['trials']}", f"{tested['median_lap_seconds']:.2f} s"

    for place, with_test, without in (
        (address, "tbody tr:has(a:text-is('a'))", "tbody tr:has(a:text-is('untested'))"),
        (f"{address}#compare=a&compare=untested", ".runs tbody tr >> nth=0", ".runs tbody tr >> nth=1"),
        (report, ".overview tbody tr >> nth=0", ".overview tbody tr >> nth=1"),
        (report, "#run-1 .tiles", "#run-2 .tiles"),
    ):
        page.goto(place)
        page.locator(with_test).wait_for()
        shown, other = (page.locator(part).inner_text() for part in (with_test, without))
        assert [figure in shown for figure in (*headline, "1.23")] == [True, True, False]
        assert [figure in other for figure in (*headline, "1.23")] == [False, False, False]
    page.goto(f"{address}#run=a")
    expect(page.locator(".tiles dd").nth(1)).to_contain_text(headline[1])
    page.goto(f"{address}#run=untested")
    expect(page.locator(".tested")).to_contain_text("No test of a saved model is stored")
    assert (summaries[0]["test"].items() >= tested.items(), summaries[1]["test"]) == (True, None)


def test_a_phone_shows_every_column_that_a_laptop_does(page, address, runs):
    for name in "ab":
        (runs / name / "metrics").mkdir(parents=True)
        (runs / name / "metrics/progress.csv").write_text("seconds,steps,mean_progress\n1,100,50\n")
    for name, models in (("solo", ["pretrained"]), ("duel", ["pretrained"] * 2)):
        in_process("evaluate", *models, "--track", "oval", "--trials", 1, "--out", runs / name)
    page.set_viewport_size(PHONE)
    lost = """cells => cells.filter(cell => !cell.closest("details:not([open])")).filter(cell => {
        const { width, right } = cell.getBoundingClientRect();
        return width === 0 || right > cell.closest(".scroll").getBoundingClientRect().right + 1;
    }).map(cell => cell.textContent)"""
    for place, title in (
        ("run=duel", "duel"),
        ("run=solo", "solo"),
        ("compare=a&compare=b", "2 runs"),
        ("", "/runs"),
    ):
        page.goto(f"{address}#{place}")
        expect(page.locator("h1")).to_contain_text(title)
        assert page.locator("td").count() >= 5
        assert (page.locator("td").evaluate_all(lost), fits_its_window(page)) == ([], True)
