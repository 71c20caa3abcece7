"""A racer's commands, with no call that only some systems have. `./run test windows` runs this under Wine.

The folder's name has a space and a letter that the console's code page lacks.
"""

import json
import subprocess
import urllib.request

import psutil
import pytest

from support.commands import RACECAR, environment, racecar, wait_until

REWARD = "def reward_function(params):\n    return params['speed'] * params['all_wheels_on_track']\n"
BRIEF = ("--track", "oval", "--cars", 16, "--no-final-video")


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    (folder := tmp_path_factory.mktemp("system") / "my 車 runs").mkdir()
    (folder / "my reward.py").write_text(REWARD)
    (folder / "temp").mkdir()
    return folder


def variables(home):
    return environment(PYTHONIOENCODING="ascii", TMPDIR=str(home / "temp"))


def run(home, *arguments, status=0):
    result = racecar(*arguments, cwd=home, env=variables(home))
    assert result.returncode == status, result.stderr
    return result.stdout + result.stderr


def start(home, *arguments):
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    return psutil.Popen([*RACECAR, *map(str, arguments)], cwd=home, env=variables(home), **pipes)


def has_ended(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture(scope="module")
def model(home):
    said = run(
        home,
        "train",
        *BRIEF,
        "--reward",
        "my reward.py",
        "--steps",
        30_000,
        "--compile-reward",
        "--out",
        "runs/a 車",
    )
    assert "The reward is compiled" in said and "laps completed" in said
    return home / "runs/a 車"


def test_check_and_doctor(home):
    assert "on the track" in run(home, "check", "--reward", home / "my reward.py")
    parts = json.loads(racecar("doctor", "--json").stdout)["parts"]
    assert parts[0]["works"] and all(part["detail"] for part in parts)


def test_a_run_holds_no_path_of_this_system(model):
    record = json.loads((model / "settings.json").read_bytes())
    assert record["code"]["reward"]["source"] == "../../my reward.py"


def test_a_reward_that_hangs_is_stopped(home):
    script = (
        "from pathlib import Path; from racecar_rl.race.rewards import file, trial_drive\n"
        "from racecar_rl.settings import metadata, training; from racecar_rl.race.rules import Rules\n"
        "from racecar_rl.track.load import load_track; tracks = [load_track('oval')]\n"
        "reward = file.FileReward(Path('hang.py').absolute(), tracks, training.RewardOptions(), 0, 1.0)\n"
        "reward(trial_drive.drive_trial(metadata.DEFAULT_METADATA, tracks, Rules()))"
    )
    (home / "hang.py").write_text("def reward_function(params):\n    while True: pass\n")
    result = subprocess.run([RACECAR[0], "-c", script], cwd=home, env=variables(home), capture_output=True)
    assert b"still running after 1 s" in result.stderr


@pytest.mark.slow
def test_a_killed_run_of_two_workers_leaves_nothing_and_resumes_beside_the_dashboard(home, model):
    dashboard = start(home, "dashboard", "--port", 0, "--json")
    trainer = start(
        home,
        "train",
        *BRIEF,
        "--reward",
        "my reward.py",
        "--no-compile-reward",
        "--workers",
        2,
        "--seconds",
        900,
        "--out",
        "runs/b",
    )
    try:
        url = json.loads(b"".join(dashboard.stdout.readline() for _ in range(4)))["url"]
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

        def states():
            return {each["name"]: each["state"] for each in json.load(opener.open(f"{url}api/list"))["runs"]}

        wait_until(
            lambda: states().get("b") == "training" and len([*home.glob("runs/b/model/*.ckpt")]) > 1, 500
        )
        assert states()[model.name] == "finished" and b"<title>" in opener.open(url).read()
        assert "Another trainer" in run(home, "train", "--resume", "--out", "runs/b", status=2)
        family = trainer.children(recursive=True)
        trainer.kill()
        wait_until(lambda: all(map(has_ended, family)))
        assert len(family) >= 4
        assert "Resuming from" in run(home, "train", "--resume", "--out", "runs/b", "--steps", 1)
        assert states()["b"] == "finished"
    finally:
        for process in (trainer, dashboard):
            if not has_ended(process):
                process.kill()
            process.communicate()
    script = "import os; from racecar_rl import cache\nwith cache.scratch_folder(): os._exit(0)"
    subprocess.run([RACECAR[0], "-c", script], env=variables(home), check=True)
    assert any((home / "temp").glob("racecar*"))
    assert "Video:" in run(home, "evaluate", model, "--trials", 1, "--resets", 0, "--video")
    assert len([*model.glob("mp4/*/0-video.mp4")]) == 3 and not any((home / "temp").glob("racecar*"))


@pytest.mark.slow
def test_export_and_report(home, model):
    run(home, "export", model, "--format", "deepracer", "--trials", 1, "--out", "for a race")
    assert any((home / "for a race").rglob("*.pb"))
    (summary,) = json.loads(racecar("report", model, "--json", cwd=home).stdout)["runs"]
    assert (summary["name"], summary["track"], summary["messages"]) == (model.name, "oval", [])


def test_a_missing_extra_is_named_before_anything_is_written(home):
    script = "import sys; sys.modules['torch'] = None; from racecar_rl.cli.main import main; main()"
    command = [RACECAR[0], "-P", "-c", script, "train", "--algorithm", "sac", "--out", "runs/sac"]
    result = subprocess.run(command, cwd=home, env=variables(home), capture_output=True, text=True)
    assert result.returncode == 2 and '"torch>=' in result.stderr and not (home / "runs/sac").exists()
