"""A race between several agents, as a PettingZoo parallel environment."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from gymnasium import Space
from gymnasium.error import ResetNeeded
from pettingzoo import ParallelEnv

from racecar_rl.errors import InputError
from racecar_rl.gym.batch import Grid, Moment
from racecar_rl.gym.spaces import of_world
from racecar_rl.settings.evaluation import car_names

ByAgent = dict[str, Any]


class RacecarParallelEnv(ParallelEnv):
    """An agent leaves the race at its first incident or at the end of its lap, and its car is parked."""

    metadata: ClassVar[dict[str, Any]] = {"name": "racecar_v0", "render_modes": []}  # type: ignore[misc]
    render_mode = None

    def __init__(
        self,
        *,
        cars: int = 2,
        observation: str | Sequence[str] = "camera",
        render_mode: str | None = None,
        **options: Any,
    ) -> None:
        if render_mode is not None:
            raise InputError("The parallel environment draws no pictures, so render_mode must be None.")
        self._grid = Grid(cars, observation, options)
        self.possible_agents = car_names(self._grid.worlds)
        self.agents: list[str] = []
        self._random = np.random.default_rng()

    def observation_space(self, agent: str) -> Space:
        return self._grid.observation_space

    def action_space(self, agent: str) -> Space:
        return self._grid.action_space

    def reset(self, seed: int | None = None, options: dict | None = None) -> tuple[ByAgent, ByAgent]:
        """Of the `options`, only `episode` has a meaning. PettingZoo asks that others are accepted."""
        self._random = self._random if seed is None else np.random.default_rng(seed)
        known = {name: value for name, value in (options or {}).items() if name == "episode"}
        self._grid.reset(self._random, seed is not None, known)
        self.agents = list(self.possible_agents)
        return self._report(self._grid.now, None)

    def step(self, actions: Mapping[str, Any]) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        if not self.agents:
            raise ResetNeeded("No race is under way. Call reset() before step().")
        if missing := [agent for agent in self.agents if agent not in actions]:
            raise InputError(f"A step needs an action for {' and '.join(missing)}.")
        idle = actions[self.agents[0]]  # a parked car ignores its action
        chosen = [actions[agent] if agent in self.agents else idle for agent in self.possible_agents]
        judged, *arrays = self._grid.step(np.array(chosen))
        rewards, terminated, truncated = (self._by_agent(array.tolist()) for array in arrays)
        (observations, infos), (final, final_infos) = (
            self._report(x, judged) for x in (self._grid.now, judged)
        )
        for agent in [agent for agent in self.agents if terminated[agent] or truncated[agent]]:
            observations[agent], infos[agent] = final[agent], final_infos[agent]
            self.agents = [other for other in self.agents if other != agent]
        return observations, rewards, terminated, truncated, infos

    def close(self) -> None:
        self._grid.close()
        self.agents = []

    def _report(self, moment: Moment, scored: Moment | None) -> tuple[ByAgent, ByAgent]:
        seen, cars = self._grid.observe(moment), range(self._grid.worlds)
        infos = {key: values.tolist() for key, values in self._grid.infos(moment, scored).items()}
        return self._by_agent([of_world(seen, car) for car in cars]), self._by_agent(
            [of_world(infos, car) for car in cars]
        )

    def _by_agent(self, values: Sequence[Any]) -> ByAgent:
        return {
            agent: x for agent, x in zip(self.possible_agents, values, strict=True) if agent in self.agents
        }


parallel_env = RacecarParallelEnv
