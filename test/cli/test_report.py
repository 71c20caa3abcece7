# ruff: noqa: F811 - fixtures are imported
import csv
import json
import shutil

import numpy as np
import pytest

from racecar_rl.errors import InputError
from racecar_rl.policy.frozen.write import freeze
from racecar_rl.report.page.study import study_run
from racecar_rl.settings.metadata import DEFAULT_METADATA
from racecar_rl.store.access import flush_uploads, open_store
from racecar_rl.store.local import LocalStore
from racecar_rl.track.load import load_track
from support.browser import PHONE, browser, fits_its_window, page  # noqa: F401
from support.commands import in_process
from support.data import shared_data, shared_files
from support.models import random_model
from support.s3 import line, server  # noqa: F401
from support.traces import drive, write_trace
from support.tracks import square

NASTY = '<img src=x onerror=alert(1)> <b>&amp; %{x} "a"'
OVAL = load_track("oval")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def no_line(monkeypatch):
    """The search takes seconds, so most tests let it fail."""

    def refuse(track, car):
        raise InputError("No way round.")

    monkeypatch.setattr("racecar_rl.report.page.study.cached_line", refuse)


def report(*arguments):
    return in_process("report", *arguments)["runs"]


def crashes(folder, track=OVAL):
    write_trace(folder / "training-simtrace/0-iteration.csv", [drive(track, until=5)] * 10)
    return folder


def titles(study):
    return [panel.title for section in study.sections for panel in section.panels]


def test_a_page_opens_offline_draws_everything_and_keeps_names_as_text(
    trained_run, tmp_path, page, monkeypatch
):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    other = crashes(tmp_path / NASTY)
    (other / "training_params.yaml").write_text(
        json.dumps({"WORLD_NAME": "oval", "MODEL_NAME": "</script><script>alert(2)</script>"})
    )
    result = in_process("report", trained_run, other, "--out", "page.html")
    ours, theirs = result["runs"]
    assert ours["messages"] == theirs["messages"] == []
    assert ours["line_seconds"] < ours["fastest_lap_seconds"] < 1.5 * ours["line_seconds"]
    assert result["bytes"] == (tmp_path / "page.html").stat().st_size < 3e6

    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(address := (tmp_path / "page.html").as_uri())
    page.wait_for_selector("body.drawn")
    assert [url for url in requests if not url.startswith(("data:", "blob:"))] == [address]
    assert page.locator(".chart:has(.main-svg)").count() == page.locator(".chart").count() >= 14
    assert page.locator("img").evaluate_all("images => images.map(each => each.naturalWidth)") == [160] * 3
    assert page.locator("article h1").all_inner_texts() == ["champion", NASTY]
    assert NASTY in page.locator(".legendtext").all_text_contents()
    assert "</script>" in page.locator("#differences").inner_text()
    assert page.locator("#run-2 .findings").inner_text().startswith("Most incidents on oval are at bend")
    page.set_viewport_size(PHONE)
    assert fits_its_window(page)


def test_deepracers_own_layout_is_read_and_its_reward_is_not_run(tmp_path, no_line):
    run = tmp_path / "theirs"
    for worker in (0, 1):
        write_trace(run / f"{worker}/training-simtrace/0-iteration.csv", [drive(OVAL, speed=1)] * 5)
    write_trace(run / "evaluation-20260101000000/evaluation-simtrace/0-iteration.csv", [drive(OVAL, pay=99)])
    store = LocalStore(run)
    store.put("training_params.yaml", b"WORLD_NAME: oval")
    store.put("reward_function.py", b"open('ran', 'w')")
    store.put("model/model_metadata.json", json.dumps(DEFAULT_METADATA.to_json()).encode())
    store.put("model/model_3.pb", freeze(random_model(kind="declared"), "model"))
    study = study_run("theirs", store, [])
    where, lap, _, attention = study.sections
    assert "latest 10 traced episodes" in where.text
    assert np.nanmax(np.array(where.panels[0].content["data"][0]["z"], float)) == 1  # not the race's reward
    assert study.fastest_lap_seconds == pytest.approx(OVAL.length / 2, abs=0.14)
    assert (lap.messages[0][-13:], len(lap.panels)) == ("No way round.", 1)
    assert "model_3.pb" in attention.text
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("run", shared_files("simtraces/v*"))
def test_real_traces_find_their_track_and_laps(run, no_line, monkeypatch):
    monkeypatch.setenv("RACECAR_TRACKS", str(shared_data("tracks")))
    with shared_data("simtraces/index.csv").open() as index:
        (known,) = (row for row in csv.DictReader(index) if row["folder"] == run.name)
    study = study_run(run.name, LocalStore(run), [])
    assert np.array_equal(
        load_track(study.track).rows, load_track(known["track"]).rows
    )  # some have two names
    assert (study.messages, study.left_out) == ([], [])
    assert (study.fastest_lap_seconds is None) == (known["laps_completed"] == "0")
    assert {"Measured speed", "The use of each action"} <= set(titles(study))


def test_an_unknown_track_leaves_the_rest_and_can_be_named(tmp_path):
    run = crashes(tmp_path / "run", square())
    study = study_run("run", LocalStore(run), [OVAL])
    assert "do not lie on oval" in study.messages[0]
    assert "No installed track fits" in study.sections[0].messages[0]
    assert len(titles(study)) == 4
    np.save("square.npy", square().rows)
    (summary,) = report(run, "--track", "square.npy")
    assert (summary["track"], summary["messages"]) == ("square", [])


@pytest.mark.parametrize(
    ("pattern", "message", "track"),
    [
        ("settings.json", "The settings are missing", "harbour"),
        ("metrics/progress.csv", "The learning curves are missing", "harbour"),
        ("model/model_metadata.json", "The action space and the car are not known", "harbour"),
        ("model/*.ckpt", "The model cannot be tried", "harbour"),
        ("tracks/0/*", "The run's own track cannot be used", "harbour"),
        ("training-simtrace/0-*", "That file is left out", "harbour"),
        ("training-simtrace/*", "no simtrace that can be read", None),
    ],
)
def test_a_damaged_file_costs_only_its_part(trained_run, tmp_path, no_line, pattern, message, track):
    run = shutil.copytree(trained_run, tmp_path / "run")
    for path in run.glob(pattern):
        path.write_bytes(bytes(100))
    summary = study_run("run", LocalStore(run), []).summary()
    assert message in " ".join(summary["messages"])
    assert "unexpected" not in " ".join(summary["messages"])
    assert summary["track"] == track


def test_a_half_written_run_gets_a_page_that_says_so(tmp_path):
    trace = crashes(tmp_path / "cut") / "training-simtrace/0-iteration.csv"
    trace.write_bytes(trace.read_bytes()[:-40])
    LocalStore(tmp_path / "new").put("settings.json", b'{"settings": {}, "tracks": []}')
    cut, new = report("cut", "new")
    assert (cut["track"], new["track"]) == ("oval", None)
    page = (tmp_path / "report.html").read_text()
    assert "0-iteration.csv is half-written" in page
    assert "the run has no simtrace yet" in page


def test_runs_of_one_name_are_told_apart(tmp_path):
    runs = [crashes(tmp_path / each) for each in ("a/run", "b/run", "b/other")]
    assert [summary["name"] for summary in report(*runs, "a/run/")] == ["a/run", "b/run", "other"]


def test_only_a_report_is_replaced_unasked(tmp_path):
    run, out = crashes(tmp_path / "run"), tmp_path / "index.html"
    out.write_text("mine")
    with pytest.raises(InputError, match="exists, and is not a report"):
        report(run, "--out", out)
    assert out.read_text() == "mine"
    assert report(run, "--out", out, "--overwrite") == report(run, "--out", out)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "There is no run under ./runs"),
        (["missing"], "no such folder"),
        (["."], "is not a run"),
        (["run/training-simtrace/0-iteration.csv"], "is a file"),
        (["run", "--out", "page.pdf"], "must end in .html"),
        (["run", "--track", "ovl"], "Did you mean oval"),
    ],
)
def test_bad_arguments_are_refused(tmp_path, arguments, message):
    crashes(tmp_path / "run")
    with pytest.raises(InputError, match=message):
        report(*arguments)
    assert not list(tmp_path.glob("*.html"))


def test_a_run_on_s3_is_reported_there(tmp_path, server, line):
    run, store = crashes(tmp_path / "run"), open_store(f"s3://{server.new_bucket()}/run")
    for key in (local := LocalStore(run)).list():
        store.put(key, local.get(key))
    flush_uploads()
    (summary,) = report(store.location, "--out", f"{store.location}/page.html")
    assert summary == report(run)[0] | {"run": store.location}
    assert "page.html" in server.files(store.location)
