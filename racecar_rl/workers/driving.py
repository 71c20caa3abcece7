"""Drives an exploring policy, and turns its steps into experience."""

import numpy as np

from racecar_rl.learn.segment import Segment
from racecar_rl.policy.interface import side_by_side
from racecar_rl.policy.runner import OnnxPolicy
from racecar_rl.race.env import RaceEnv, Steps
from racecar_rl.race.features import critic_features
from racecar_rl.race.laps import Lap
from racecar_rl.race.rewards.interface import Reward
from racecar_rl.race.state import join
from racecar_rl.race.status import INCIDENTS, Status
from racecar_rl.sim.interface import STEP_HZ


def drive(
    env: RaceEnv, policy: OnnxPolicy, reward: Reward, random: np.random.Generator, length: int | None
) -> tuple[Segment, np.ndarray]:
    """`length` steps, or with None every episode to its end. Also returns the scored rows, [step, world]."""
    taken: list[Steps] = []
    inputs, actions, log_probabilities = [], [], []
    while len(taken) < length if length else env.playing:
        sample = policy.explore(env.observations[0], random)
        step = env.step(*side_by_side([sample.decision]))
        driven = step.rows["driven"][:, 0]
        taken.append(step)
        inputs.append({name: array[driven] for name, array in sample.inputs.items()})
        actions.append(sample.actions)
        log_probabilities.append(sample.log_probabilities)

    with_next = Steps.stack([*taken, Steps(env.racers, env.objects)])
    steps = Steps(with_next.rows[:-1], with_next.objects[:-1])
    steps.rows["reward"] = reward(steps)
    rows = steps.rows[..., 0]
    ended, incident = rows["last"], np.isin(rows["status"], INCIDENTS)
    segment = Segment(
        checkpoint=policy.manifest.checkpoint,
        inputs={name: np.concatenate([step[name] for step in inputs]) for name in inputs[0]},
        next_inputs=policy.prepare(env.observations[0]),
        features=critic_features(env.courses, with_next),
        actions=np.stack(actions),
        log_probabilities=np.stack(log_probabilities),
        rewards=rows["reward"].copy(),
        valid=rows["driven"].copy(),
        terminated=ended & incident,
        truncated=ended & ~incident,
        progress=rows["progress"][ended],
        seconds=rows["steps"][ended] / STEP_HZ,
    )
    return segment, rows


class EpisodeBuffer:
    """Collects the rows of the first few worlds until their episodes are whole."""

    def __init__(self, worlds: int) -> None:
        self._unfinished: list[list[np.ndarray]] = [[] for _ in range(worlds)]

    def add(self, rows: np.ndarray) -> list[Lap]:
        """The episodes that end within rows [step, world], in the order in which they end."""
        laps, starts = [], [0] * len(self._unfinished)
        for step, world in np.argwhere(rows["last"][:, : len(starts)]):
            laps.append(Lap(join([*self._unfinished[world], rows[starts[world] : step + 1, world].copy()])))
            self._unfinished[world], starts[world] = [], step + 1
        for world, start in enumerate(starts):
            rest = rows[start:, world]
            self._unfinished[world].append(rest[rest["status"] != Status.IDLE])
        return laps
