"""One worker's share of an Executor's environments."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium
from gymnasium.vector.utils import concatenate

from racecar_rl.parallel.batches import map_batch, pick
from racecar_rl.parallel.seeds import derive_seeds


class Outcome(NamedTuple):
    """Of one environment's reset or step."""

    info: dict[str, Any]
    reward: float = 0.0
    terminated: bool = False
    truncated: bool = False


Answer = tuple[list[Outcome], list[Any]]
"""With the observations, unless they are in shared memory."""


class Block:
    """Its environments have no episode at first, which shows only in a worker that was replaced."""

    def __init__(
        self, env: gymnasium.Env | Callable[[], gymnasium.Env], count: int, max_path_length: int | None
    ) -> None:
        self._envs = [deepcopy(env) if isinstance(env, gymnasium.Env) else env() for _ in range(count)]
        self._limit = max_path_length
        self._steps: dict[int, int] = {}
        self._observations: list[Any] = [None] * count
        self._shared: Any = None

    def share(self, path: Path, total: int, rows: slice) -> None:
        if self._envs:
            self._shared = pick(map_batch(path, self._envs[0].observation_space, total), rows)

    def reset(self, seeds: Sequence[int | None], mask: Sequence[bool], options: Any) -> Answer:
        outcomes = []
        for index, (seed, flagged) in enumerate(zip(seeds, mask, strict=True)):
            if flagged:
                outcomes.append(Outcome(self._begin(index, seed, deepcopy(options))))
            else:
                outcomes.append(Outcome({}) if index in self._steps else self._restart(index))
        return self._answer(outcomes)

    def step(self, actions: Sequence[Any]) -> Answer:
        return self._answer([self._step(index, action) for index, action in enumerate(actions)])

    def call(self, name: str, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> list[Any]:
        found = [env.get_wrapper_attr(name) for env in self._envs]
        return [each(*arguments, **keywords) if callable(each) else each for each in found]

    def close(self) -> None:
        for env in self._envs:
            env.close()

    def _step(self, index: int, action: Any) -> Outcome:
        if index not in self._steps:
            return self._restart(index)
        observation, reward, terminated, truncated, info = self._envs[index].step(action)
        self._observations[index] = observation
        self._steps[index] += 1
        truncated = truncated or self._steps[index] == self._limit
        if terminated or truncated:
            final = deepcopy({"final_obs": observation, "final_info": info})  # reset may reuse the buffers
            info = final | self._begin(index)
        return Outcome(info, float(reward), bool(terminated), bool(truncated))

    def _begin(self, index: int, seed: int | None = None, options: Any = None) -> dict[str, Any]:
        if seed is None and index not in self._steps:  # copies of one environment share its generator's state
            (seed,) = derive_seeds(1, None)
        self._observations[index], info = self._envs[index].reset(seed=seed, options=options)
        self._steps[index] = 0
        return info

    def _restart(self, index: int) -> Outcome:
        return Outcome(self._begin(index) | {"worker_restarted": True}, truncated=True)

    def _answer(self, outcomes: list[Outcome]) -> Answer:
        if self._shared is None:
            return outcomes, self._observations
        concatenate(self._envs[0].observation_space, self._observations, self._shared)
        return outcomes, []
