"""Plays whole episodes with fixed policies, many at a time."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from racecar_rl.policy.interface import Policy, StatePolicy, side_by_side
from racecar_rl.race.env import RaceEnv, Steps
from racecar_rl.race.rewards.interface import Reward
from racecar_rl.race.state import join
from racecar_rl.race.status import Status
from racecar_rl.sim.interface import Observation, Sensor

SCORED_AT_ONCE = 256
"""Steps. Finished worlds' rows are dropped after scoring, so one long trial costs little memory."""
FILMED_TRIALS = 100
"""Only the first trials are filmed, since a video's frames wait in memory."""


class Trial(NamedTuple):
    rows: np.ndarray
    """RACER [step, car]."""
    objects: np.ndarray
    """OBJECT [step, object]."""
    views: list[tuple[bytes, ...]]
    """For each step, each car's camera frame as a PNG, if the trial was filmed."""


def play(
    env: RaceEnv, policies: Sequence[Policy], reward: Reward, count: int, filmed: bool = False
) -> Iterator[Trial]:
    """Trials 0 to count - 1, in order."""
    for car, policy in enumerate(policies):
        if isinstance(policy, StatePolicy):
            policy.attach(env.courses, env.racers[:, car])
    for first in range(0, count, len(env.worlds)):
        worlds = min(len(env.worlds), count - first)
        env.reset(first, worlds)
        for policy in policies:
            policy.reset(np.ones(len(env.worlds), bool))
        parts: list[list[Steps]] = [[] for _ in range(worlds)]
        views: list[list[tuple[bytes, ...]]] = [[] for _ in range(worlds)]
        while env.playing:
            taken: list[Steps] = []
            while env.playing and len(taken) < SCORED_AT_ONCE:
                for world in np.flatnonzero(env.worlds["playing"]).tolist() if filmed else ():
                    if first + world < FILMED_TRIALS:
                        views[world].append(tuple(_png(seen, world) for seen in env.observations))
                decisions = [
                    policy.act(seen) for policy, seen in zip(policies, env.observations, strict=True)
                ]
                taken.append(env.step(*side_by_side(decisions)))
            steps = Steps.stack(taken)
            steps.rows["reward"] = reward(steps, "evaluation")
            played = steps.rows["status"][..., 0] != Status.IDLE
            for world in np.flatnonzero(played.any(axis=0)).tolist():
                parts[world].append(Steps(*(array[played[:, world], world] for array in steps)))
        for world in range(worlds):
            rows, objects = zip(*parts[world], strict=True)
            yield Trial(join(rows), join(objects), views[world])


def _png(observation: Observation, world: int) -> bytes:
    import cv2

    images = observation.get(Sensor.CAMERA, observation.get(Sensor.STEREO))
    return b"" if images is None else cv2.imencode(".png", images[world, :, :, 0])[1].tobytes()
