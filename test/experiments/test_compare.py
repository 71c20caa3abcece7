import subprocess
from dataclasses import replace

import pandas as pd
import pytest

from racecar_rl.errors import InputError
from racecar_rl.experiments.comparison import _fingerprint, product_of
from racecar_rl.store.lookup import find_model
from racecar_rl.training.plan import plan_training
from support.browser import browser, page  # noqa: F401
from support.commands import RACECAR, in_process, racecar, started, train, wait_until

STEPS = ("--steps", 6000, "--cars", 32, "--trials", 10, "--track", "oval")


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    """It is killed once, and one of its rewards fails until that is mended."""
    folder = tmp_path_factory.mktemp("compare")
    (mine := folder / "mine.py").write_text("def reward_function(params):\n    return 1 / 0")
    out, rewards = folder / "out", ("--reward", "progress", "--reward", "mine.py")
    command = [*RACECAR, "compare", *rewards, *STEPS, "--seeds", 2, "--jobs", 1, "--out", out]
    with started(command, cwd=folder, stderr=subprocess.DEVNULL) as process:
        wait_until(lambda: (out / "reward-progress/seed-1/model/.ready").exists())
        process.kill()
    failed = racecar("compare", "--resume", "--jobs", 1, "--out", out)
    mine.write_text("def reward_function(params):\n    return params['speed']")
    return out, failed, in_process("compare", "--resume", "--jobs", 1, "--out", out)


def test_it_survives_a_kill_and_a_failing_reward(compared, tmp_path):
    out, failed, result = compared
    assert (
        failed.returncode == 1 and "reward=mine failed" in failed.stdout and "ZeroDivision" in failed.stdout
    )
    assert (
        "reward=progress" in failed.stdout
        and "of 4 runs" in failed.stderr
        and "4 of 4 runs" not in failed.stderr
    )
    assert not result["failures"] and [len(each["runs"]) for each in result["variants"]] == [2, 2]
    train(
        tmp_path, *STEPS[:4], *STEPS[6:], "--seed", 1
    )  # so neither the kill nor the tests changed the learning
    whole, cut = (
        find_model(str(run), "last").checkpoint.model for run in (tmp_path, out / "reward-progress/seed-1")
    )
    assert whole == cut


def test_the_table_the_json_and_the_curves_agree(compared):
    out, _, result = compared
    table, curves = pd.read_csv(out / "results.csv"), pd.read_csv(out / "curves.csv")
    assert table["variant"].tolist() == [each["name"] for each in result["variants"]]
    assert table["finished_high"].tolist() == [each["finished"]["high"] for each in result["variants"]]
    logged = pd.read_csv(out / "reward-progress/seed-0/metrics/learning_curve.csv")
    assert (
        logged["steps"].iloc[-1] >= 6000 and (logged["steps"].diff().dropna() > 0).all() and len(logged) > 5
    )
    assert set(curves["variant"]) == set(table["variant"]) and "<svg" in (out / "curves.svg").read_text()


def test_a_finished_comparison_is_kept(compared):
    out, _, result = compared
    with pytest.raises(InputError, match="already holds a comparison"):
        in_process("compare", "--out", out)
    assert in_process("compare", "--resume", "--out", out) == result


def test_the_report_groups_seeds_and_saves_its_curves(compared, page, tmp_path):  # noqa: F811
    in_process("report", compared[0], "--out", tmp_path / "report.html")
    page.goto((tmp_path / "report.html").as_uri())
    page.wait_for_selector("body.drawn")
    chart = page.locator("figure", has_text="Test laps finished")
    assert sorted(chart.locator(".legendtext").all_text_contents()) == [
        "reward-mine-2 (2 seeds)",
        "reward-progress (2 seeds)",
    ]
    assert page.evaluate("document.body.scrollHeight") < 3000
    page.get_by_role("button", name="log").click()
    page.get_by_role("button", name="seconds").click()
    page.wait_for_function(
        "() => document.querySelector('[data-seconds]').layout.xaxis.title.text == 'seconds'"
    )
    assert chart.locator(".chart").evaluate("chart => chart.layout.xaxis.type") == "log"
    saved = {}
    for kind in ("SVG", "CSV"):
        with page.expect_download() as download:
            chart.get_by_role("button", name=kind).click()
        saved[kind] = download.value.path()
    assert "reward-progress" in saved["SVG"].read_text()
    assert pd.read_csv(saved["CSV"]).columns.tolist() == [
        "name",
        "seeds",
        "seconds",
        "mean",
        "lowest",
        "highest",
    ]
    page.locator("summary", has_text="reward-progress/seed-0").click()
    page.wait_for_selector("details[open] .main-svg")


@pytest.mark.parametrize("algorithm", ["me-trpo", "gcg", "sac"])
def test_every_kind_of_algorithm_logs_the_same_curve(algorithm, tmp_path):
    brief = {"me-trpo": ("--updates", 1, "--members", 2), "gcg": (), "sac": ("--cars", 4)}[algorithm]
    train(tmp_path, "--algorithm", algorithm, "--steps", 140, "--curve-trials", 2, *brief)
    curve = pd.read_csv(tmp_path / "metrics/learning_curve.csv")
    assert curve.columns.tolist() == ["steps", "seconds", "finished", "progress", "lap_seconds"]
    assert curve["steps"].min() >= 100 and curve["steps"].max() >= 140 and (curve["progress"] > 0).all()


def test_variants_are_the_product_of_what_is_repeated():
    variants = product_of({"lr": ("0.1", "0.2"), "track": ("oval",), "transfer": (True, False)})
    assert list(variants) == [f"lr={lr} transfer={x}" for lr in (0.1, 0.2) for x in ("true", "false")]
    assert variants["lr=0.2 transfer=false"] == {"lr": "0.2", "track": "oval", "transfer": False}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--lr", "0.001", "--lr", "fast"], "--lr cannot be 'fast'"),
        (["--track", "oval", "--track", "ovl"], "track=ovl: There is no track"),
        (["--transfer", "--no-transfer", "--lr", "0.1", "--lr", "0.1"], "same value twice"),
    ],
)
def test_a_wrong_option_starts_nothing(arguments, message, tmp_path):
    with pytest.raises(InputError, match=message):
        in_process("compare", *arguments, "--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_variant_whose_opponent_has_trained_on_is_a_new_variant():
    plan = plan_training({"opponent": "pretrained"})
    changed = replace(plan, opponents=[plan.opponents[0]._replace(graph=b"other weights")])
    assert _fingerprint(changed) != _fingerprint(plan)
