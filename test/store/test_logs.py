import json

import numpy as np
import pytest

from racecar_rl.race.laps import Lap
from racecar_rl.race.state import RACER
from racecar_rl.race.status import Status
from racecar_rl.store import training_log
from racecar_rl.store.local import LocalStore
from racecar_rl.store.ranking import Score
from racecar_rl.store.simtrace import trace_lines
from racecar_rl.track.load import load_track


def lap(steps=30, progress=100, reward=1):
    rows = np.zeros(steps, RACER)
    rows["steps"], rows["status"], rows["reward"] = np.arange(steps) + 1, Status.IN_PROGRESS, reward
    rows["progress"][-1], rows["lap_done"][-1], rows["done"][-1] = progress, progress == 100, True
    rows["status"][-1] = Status.LAP_COMPLETE if progress == 100 else Status.OFF_TRACK
    return Lap(rows)


def test_a_trace_line_is_spelt_as_deepracer_spells_it():
    rows = lap(1, progress=12.5).rows
    rows[["nose_x", "nose_y", "yaw", "steering_deg", "speed", "action"]] = (
        1.5,
        -2.0,
        np.pi / 2,
        -7.5,
        1.25,
        -1,
    )
    rows[["wheels_on", "closest_waypoint", "pause_steps", "wall_clock"]] = (4, 17, 30, 1e9)
    assert trace_lines(rows, episode=3, clock=29, track_length=17.7) == (
        "3,1.0,1.5,-2.0,90.0,-7.5,1.25,[-7.5 1.25],1.0,True,True,12.5,17,17.7,2.0,"
        "off_track,2.0,0,1000000000.0\n"
    )


@pytest.mark.parametrize(
    ("metric", "best", "as_good"), [("progress", "quick", 2), ("laptime", "quick", 1), ("reward", "rich", 1)]
)
def test_the_best_checkpoint_follows_the_metric(metric, best, as_good):
    laps = {"quick": lap(20), "slow": lap(30), "rich": lap(10, progress=50, reward=9)}
    scores = {name: Score.of([result], metric) for name, result in laps.items()}
    assert {name for name, score in scores.items() if scores[best].beats(score)} == laps.keys() - {best}
    assert sum(score.matches(scores[best]) for score in scores.values()) == as_good


def test_a_long_runs_logs_grow_ever_more_slowly(tmp_path, monkeypatch):
    monkeypatch.setattr(training_log, "FULL_BYTES", 100_000)
    monkeypatch.setattr(training_log, "HALVING_BYTES", 25_000)
    log, sizes = (
        training_log.TrainingLog(
            LocalStore(tmp_path), training_log.WorkerFiles(), [load_track("oval")], 2, "progress", thin=True
        ),
        [],
    )
    for count in (100, 900, 9000):
        for _ in range(count):
            log.add_episode(lap())
            log.add_evaluation([lap()])
        log.flush()
        sizes.append(sum(path.stat().st_size for path in tmp_path.rglob("*.*")))
    assert sizes[2] - sizes[1] < 1.5 * (sizes[1] - sizes[0])

    traces = [np.loadtxt(path, delimiter=",", skiprows=1, usecols=0) for path in tmp_path.rglob("*.csv")]
    items = json.loads((tmp_path / training_log.WorkerFiles().metrics).read_text())["metrics"]
    assert {len(set(episodes)) for episodes in traces} == {2}
    assert {item["episode"] - 1 for item in items if item["phase"] == "training"} == set(
        np.concatenate(traces)
    )
