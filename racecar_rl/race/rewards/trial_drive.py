"""The driving on which a reward function is tried: laps, an untrained policy, excursions and crashes."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from racecar_rl.race.driving import Decision, ScriptedPolicy, run_policies
from racecar_rl.race.env import RaceEnv, Steps
from racecar_rl.race.follower import follow_lane
from racecar_rl.race.rules import Rules
from racecar_rl.settings.actions import ActionSpace, DiscreteActions
from racecar_rl.settings.metadata import ModelMetadata
from racecar_rl.settings.objects import RACERS
from racecar_rl.sim.builtin import BuiltinSimulator
from racecar_rl.sim.car import MAX_SPEED
from racecar_rl.sim.interface import CarSpec
from racecar_rl.track.course import CENTRE, INNER, OUTER
from racecar_rl.track.track import Track

_CRUISE = 1.2
_VERGE = 4.0
"""A lane half a road's width beyond the border."""
_STEERING_WEIGHT = 0.2
"""In snapping to an action, a degree of steering counts as this many m/s."""
_MIN_STEPS, _STEP_BUDGET = 60, 1500


def drive_trial(metadata: ModelMetadata, tracks: Sequence[Track], rules: Rules) -> Steps:
    """Rows [step, world, 1], with one world for each track and direction that training will use."""
    worlds, actions = len(tracks) * (1 + rules.alternate), metadata.actions
    rules = replace(rules, max_steps=min(rules.max_steps, max(_STEP_BUDGET // worlds, _MIN_STEPS)))
    if rules.has_learner:  # a reward sees other racers as bots
        bots = rules.objects.bots + RACERS[rules.objects.race_type] - 1
        rules = replace(rules, objects=rules.objects.model_copy(update={"bots": bots}))
    env = RaceEnv(BuiltinSimulator(), "trial", tracks, rules, worlds, [CarSpec(metadata.car)])
    random = np.random.default_rng(rules.seed)
    steps: list[Steps] = []

    def play(driver: Callable[[], np.ndarray], episodes: int = 1) -> None:
        first = int(env.worlds["episode"].min())
        env.reset(first, episodes * worlds)
        steps.extend(
            step for _, step in run_policies(env, ScriptedPolicy(lambda _: Decision(driver()[:, 0])))
        )

    def follower(speed: float, lane: float) -> Callable[[], np.ndarray]:
        return lambda: _nearest_action(actions, follow_lane(env, speed, lane))

    with env.simulator.running():
        for lane in (INNER, OUTER) if rules.shapes else ():
            play(follower(_CRUISE, lane))
        env.objects["half_length"] = env.objects["half_width"] = 0  # from here on, nothing can be hit
        play(follower(_CRUISE, CENTRE))
        play(follower(MAX_SPEED, CENTRE))
        play(lambda: _any_action(actions, random, worlds), episodes=3)
        play(follower(_CRUISE, _VERGE * INNER))
        play(follower(_CRUISE, _VERGE * OUTER))
    return Steps.stack(steps)


def _nearest_action(actions: ActionSpace, controls: np.ndarray) -> np.ndarray:
    if not isinstance(actions, DiscreteActions):
        return np.clip(controls, actions.low, actions.high)
    errors = np.abs(controls[..., None, :] - actions.choices) @ (_STEERING_WEIGHT, 1.0)
    return actions.controls(errors.argmin(axis=-1))


def _any_action(actions: ActionSpace, random: np.random.Generator, worlds: int) -> np.ndarray:
    if isinstance(actions, DiscreteActions):
        return actions.controls(random.integers(actions.size, size=(worlds, 1)))
    return actions.controls(random.normal(size=(worlds, 1, 2)))
