import runpy

import numpy as np
import pandas as pd
import pytest

from racecar_rl.errors import InputError
from racecar_rl.track.load import load_track
from support.commands import in_process, train


def losses(*arguments):
    return np.array([bend["lost_seconds"] for bend in in_process("coach", *arguments)["bends"]])


def test_the_bends_add_up_to_a_flying_lap_and_name_the_waypoints_that_a_reward_sees():
    race = in_process(
        "evaluate", "pretrained", "--track", "harbour", "--reverse", "--continuous", "--trials", 4
    )
    bends = in_process("coach", "pretrained", "--track", "harbour", "--reverse", "--against", "pretrained")[
        "bends"
    ]
    flying = np.mean([lap["seconds"] for lap in race["cars"][0]["laps"][1:]])
    assert sum(bend["seconds"] for bend in bends) == pytest.approx(flying, rel=0.02)
    assert not any(bend["lost_seconds"] for bend in bends)
    centre = load_track("harbour").reversed().centre @ (1, 1j)
    for bend in bends:
        first, last = bend["waypoints"]
        steps = np.diff(np.roll(centre[:-1], -first)[: (last - first) % (len(centre) - 1) + 1])
        assert bend["turn"] == ("left" if np.angle(steps[1:] / steps[:-1]).sum() > 0 else "right")


def test_a_line_with_a_margin_can_be_pasted_into_a_reward_and_coached_against(trained_run, tmp_path):
    track = load_track("oval")
    metadata = "--model-metadata", trained_run / "model/model_metadata.json"
    files = in_process("tracks", "line", "oval", "--margin", 0.3, "--out", tmp_path, *metadata)
    table, pasted = pd.read_csv(files["table"]), np.array(runpy.run_path(files["python"])["RACING_LINE"])
    points = table[["x", "y"]].to_numpy()
    assert pasted[:, :2] == pytest.approx(points) and pasted[:, 3].sum() == pytest.approx(
        files["seconds"], abs=0.01
    )
    distances = np.linalg.norm(points[:, None] - track.centre[:-1], axis=2)
    assert distances[range(len(points)), table["waypoint"] % (len(track.centre) - 1)] == pytest.approx(
        distances.min(axis=1), abs=0.05
    )
    assert distances.min(axis=1).max() == pytest.approx(track.width / 2 - 0.2, abs=0.04)

    bends = in_process("coach", trained_run, "--track", "oval", "--against", files["python"])["bends"]
    assert sum(bend["reference_seconds"] for bend in bends) == pytest.approx(files["seconds"], rel=0.025)
    with pytest.raises(InputError, match="do not lie on harbour"):
        in_process("coach", trained_run, "--track", "harbour", "--against", files["table"])


def test_a_child_is_coached_against_its_parent(trained_run, tmp_path):
    train(tmp_path, "--from", trained_run, "--steps", 1)
    assert np.abs(losses(tmp_path, "--against", "parent")).max() < 0.05
    with pytest.raises(InputError, match="has no parent"):
        losses(trained_run, "--against", "parent")
