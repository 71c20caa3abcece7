"""How sequences are scored, and how a run explores."""

import numpy as np
import pytest

from racecar_rl.algorithms.gcg.action_noise import NoisyPolicy
from racecar_rl.algorithms.gcg.options import GCG
from racecar_rl.policy.gcg.design import CUES, PRESET_CUES, Design
from racecar_rl.policy.gcg.objective import Objective, with_cruising_speed
from racecar_rl.race.driving import Decision, ScriptedPolicy
from racecar_rl.settings.goals import goals_of
from racecar_rl.settings.sensors import Sensor
from racecar_rl.settings.training import TrainingSettings

ACTIONS = GCG.metadata.actions


@pytest.mark.parametrize(
    ("goals", "score"),
    [
        ("", -0.4 + 1.9 - 0.3),
        ("speed=1", -0.4 - 2.0 - 0.3),
        ("lane=0:0", -0.4 + 1.9),
        ("lane=0.3", -0.4 - 0.5 * (2 - 1.3) - 0.6),
        ("lane=0.3 speed=2", -0.4 - 0.6),
        ("lane=0.3 progress=1.5", -0.4 - 0.4 - 0.6),
        ("collision=0:20 heading=0", -2 + 1.9 - 0.3 - 0.2),
    ],
)
def test_goals_compose_and_a_lane_goal_alone_cruises_in_place_of_seeking_progress(goals, score):
    cues = {"collision": 0.1, "progress": 1.9, "speed": 2.0, "lane": 0.1, "heading": 0.2}
    objective = Objective(CUES, with_cruising_speed(goals_of(goals.split()), ACTIONS))
    assert objective.of_steps({name: np.array([x]) for name, x in cues.items()}) == pytest.approx([score])


@pytest.mark.parametrize(("weighting", "chance"), [("mean", 0.3), ("final", 0.5), ("exponential", 0.46)])
def test_the_collision_form_weighs_its_steps_and_prefers_top_speed(weighting, chance):
    design = Design(cues=PRESET_CUES["collision"], horizon=2, weighting=weighting, speed_weight=0.1)
    actions, cues = np.array([[[0, 1]] * 2, [[0, -1]] * 2]), {"collision": np.array([[0.1, 0.5]] * 2)}
    scores = Objective(design.cues).of_sequences(design, cues, actions)
    assert scores == pytest.approx([-4 * chance, -4 * chance - 0.4])


@pytest.mark.parametrize(
    ("step", "noise", "random_share"), [(19, 0, 1), (20, 0.1, 0), (25, 0.05, 0), (35, 0, 0.25), (99, 0, 0.5)]
)
def test_exploring_is_random_in_the_warm_up_and_then_follows_both_schedules(step, noise, random_share):
    shares = {"action_noise": ((20, 0.1), (30, 0.0)), "random_actions": ((30, 0.0), (40, 0.5))}
    straight = ScriptedPolicy(lambda _: Decision(np.tile([0, 2.0], (2000, 1))))
    explorer = NoisyPolicy(straight, ACTIONS, np.random.default_rng(0))
    explorer.follow(TrainingSettings(warm_up_steps=20, learn_after=5, **shares), step)
    for _ in range(20):
        steering, speed = explorer.act({Sensor.POOLED_CAMERA: np.zeros(2000)}).controls.T
    assert speed.max() <= 2
    if noise:
        assert steering.std() == pytest.approx(60 * noise, rel=0.1)
    else:
        assert np.mean(steering != 0) == pytest.approx(random_share, abs=0.05)
