"""The figures of the progress log, against the traces of the same episodes."""

import csv

import numpy as np
import pytest

from support.commands import train

END_BONUS = "def reward_function(params):\n    return 1000.0 if params['is_offtrack'] else params['speed']\n"


def traced_returns(run):
    returns = {}
    for path in run.glob("training-simtrace/*.csv"):
        for row in csv.DictReader(path.read_text().splitlines()):
            returns[row["episode"]] = returns.get(row["episode"], 0) + float(row["reward"])
    return list(returns.values())


def test_reward_per_episode_is_the_mean_of_what_episodes_earned(tmp_path):
    (tmp_path / "reward.py").write_text(END_BONUS)
    run, options = tmp_path / "run", ("--cars", 8, "--segment-steps", 4, "--trace", "all")
    train(run, *options, "--steps", 1500, "--reward", tmp_path / "reward.py")
    rows = list(csv.DictReader((run / "metrics/progress.csv").read_text().splitlines()))
    episodes = np.diff([0, *(float(row["episodes"]) for row in rows)])
    logged = episodes @ [float(row["episode_reward"]) for row in rows]
    assert episodes.sum() == len(traced_returns(run)) > 8
    assert logged == pytest.approx(sum(traced_returns(run)), rel=1e-5)
