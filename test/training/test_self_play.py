import shutil
from itertools import islice

import numpy as np
import pytest

from racecar_rl.evaluation.trials import play
from racecar_rl.race.driving import Decision, ScriptedPolicy, run_policies
from racecar_rl.race.env import RaceEnv, Steps
from racecar_rl.race.features import critic_features
from racecar_rl.race.follower import follow_lane
from racecar_rl.race.rewards.builtin import BuiltinReward
from racecar_rl.race.rivals import SharedWorlds, seen_by
from racecar_rl.race.rules import Rules
from racecar_rl.race.status import Status
from racecar_rl.settings.sensors import Sensor
from racecar_rl.sim.builtin import BuiltinSimulator
from racecar_rl.sim.interface import CarSpec
from racecar_rl.store.lookup import find_model
from racecar_rl.track.load import load_track, worlds_folder
from racecar_rl.training.plan import plan_training
from support.commands import train

SMALL = "--track", "oval", "--cars", 16, "--segment-steps", 64
SEES_RIVALS = """
def reward_function(params):
    assert len(params["objects_location"]) == 3
    return params["speed"] - abs(params["objects_location"][params["closest_objects"][1]][0] - params["x"])
"""


def two_cars(rules, worlds):
    (simulator := BuiltinSimulator()).unpause()
    return RaceEnv(simulator, "race", [load_track("oval")], rules, worlds, [CarSpec(), CarSpec()])


@pytest.mark.parametrize("has_learner", [True, False])
def test_the_learner_starts_from_both_places_and_outlasts_an_opponent_that_keeps_leaving(has_learner):
    env = two_cars(Rules(has_learner=has_learner), 40)
    steady = ScriptedPolicy(lambda _: Decision(follow_lane(env, 1.5, 0.0)[:, 0]))
    wild = ScriptedPolicy(lambda _: Decision(np.tile([-30.0, 2.0], (40, 1))))
    rows = [each.rows for each in play(env, [steady, wild], BuiltinReward("progress", env.tracks), 40)]
    leads = np.mean([each["progress"][0, 0] > each["progress"][0, 1] for each in rows])
    finished = [each for each in rows if each["status"][-1, 0] == Status.LAP_COMPLETE]
    assert 0.3 < leads < 0.7 if has_learner else leads == 1
    assert len(finished) > 10 and all((each["resets"][-1, 1] > 1) == has_learner for each in finished)


def test_opponents_share_the_worlds_and_see_only_their_own():
    def steering(angle):
        return ScriptedPolicy(
            lambda seen: Decision(np.tile([angle, 1], (len(seen[Sensor.LIDAR]), 1))), (Sensor.LIDAR,)
        )

    mixed = SharedWorlds([steering(1), SharedWorlds([steering(2), steering(3)])])
    (simulator := BuiltinSimulator()).unpause()
    env = RaceEnv(simulator, "race", [load_track("oval")], Rules(), 8, [CarSpec(sensors=mixed.sensors)])
    env.reset()
    _, step = next(run_policies(env, mixed))
    assert step.rows["steering_deg"][:, 0].tolist() == [1, 1, 1, 1, 2, 2, 3, 3]


def test_an_opponent_that_reads_odometry_gets_that_of_its_own_worlds():
    class Reading(ScriptedPolicy):
        uses_odometry = True

        def read_odometry(self, odometry):
            self.odometry = odometry

    def driving(speed):
        return Reading(lambda _: Decision(np.tile([0.0, speed], (2, 1))))

    slow, fast = driving(0.5), driving(1.5)
    env = two_cars(Rules(), 4)
    env.reset()
    ahead = ScriptedPolicy(lambda _: Decision(np.tile([0.0, 1.5], (4, 1))))
    list(islice(run_policies(env, ahead, SharedWorlds([slow, SharedWorlds([fast])])), 10))
    assert slow.odometry.shape == (2, 2) and 0 < slow.odometry[:, 0].max() < fast.odometry[:, 0].min()


def test_self_play_learns_to_lap(tmp_path):
    result = train(tmp_path / "run", "--race-type", "HEAD_TO_MODEL", "--track", "oval", "--steps", 60_000)
    assert result["evaluation"]["completed"] > result["evaluation"]["trials"] / 2
    state = find_model(str(tmp_path / "run"), "last").checkpoint.state
    assert len([key for key in state if "/pool/" in key]) == 3  # from 0, 20,000 and 40,000 steps


def test_a_run_keeps_its_opponents_and_its_reward_sees_them(tmp_path):
    rival, run, reward = tmp_path / "rival.onnx", tmp_path / "run", tmp_path / "reward.py"
    shutil.copy(worlds_folder() / "pretrained.onnx", rival)
    reward.write_text(SEES_RIVALS)
    options = *SMALL, "--race-type", "F1", "--opponent", rival, "--opponent", "pool", "--reward", reward
    train(run, *options, "--steps", 2000)
    graph = find_model(str(rival), "best").checkpoint.model.graph
    rival.unlink()
    moved = run.rename(tmp_path / "moved")
    assert train(moved, "--resume", "--steps", 4000)["steps"] >= 4000
    assert [each.graph for each in plan_training({"from": moved}).opponents] == [graph]
    assert plan_training({"from": moved, "race_type": "TIME_TRIAL"}).opponents == []
    train(moved, "--overwrite", "--steps", 1)
    assert not (moved / "opponents").exists()


def test_naming_an_opponent_is_enough_also_for_two_workers(tmp_path):
    result = train(tmp_path / "run", *SMALL, "--opponent", "pretrained", "--steps", 1, "--workers", 2)
    assert result["race_type"] == "HEAD_TO_MODEL"


def test_a_parked_opponent_is_out_of_the_critics_sight():
    env = two_cars(Rules(has_learner=True), 8)
    env.reset()
    drivers = (
        ScriptedPolicy(lambda _, car=car, speed=speed: Decision(follow_lane(env, speed, car - 0.5)[:, car]))
        for car, speed in enumerate((1.0, 1.5))
    )
    steps = Steps.stack([step for _, step in islice(run_policies(env, *drivers), 300)])
    rivals = critic_features(env.courses, seen_by(env.courses, steps))[..., -16:]
    is_parked = steps.rows["status"][..., 1] == Status.PARK
    assert is_parked.any() and rivals[~is_parked].any() and not rivals[is_parked].any()
