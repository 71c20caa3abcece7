"""The environment of `gymnasium.make`: a batch of one."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.error import ResetNeeded

from racecar_rl.gym.batch import Moment, Worlds
from racecar_rl.gym.spaces import of_world
from racecar_rl.gym.viewer import RENDERING, Viewer, checked_render_mode


class RacecarEnv(gymnasium.Env):
    metadata = RENDERING

    def __init__(
        self, *, observation: str | Sequence[str] = "camera", render_mode: str | None = None, **options: Any
    ) -> None:
        self.render_mode = checked_render_mode(render_mode)
        self._batch = Worlds(1, observation, options)
        self._viewer = Viewer(self._batch)
        self.observation_space, self.action_space = self._batch.observation_space, self._batch.action_space
        self._final: Moment | None = None
        """Shown from an episode's end until `reset`, while the batch is already in the next."""

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        if self._final is None or seed is not None or options:
            self._batch.reset(self.np_random, seed is not None, options)
        self._final = None
        self._viewer.cut()
        return self._report()

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if self._final is not None:
            raise ResetNeeded("The episode has ended. Call reset() before step().")
        judged, rewards, terminated, truncated = self._batch.step(np.asarray(action)[None])
        if terminated.item() or truncated.item():
            self._final = judged
        observation, info = self._report(judged)
        return observation, rewards.item(), terminated.item(), truncated.item(), info

    def render(self) -> Any:
        return self._viewer.render(self._shown, 0) if self.render_mode else None

    def close(self) -> None:
        self._batch.close()
        self._final = None

    @property
    def _shown(self) -> Moment:
        return self._final or self._batch.now

    def _report(self, scored: Moment | None = None) -> tuple[Any, dict[str, Any]]:
        info = {key: values.item() for key, values in self._batch.infos(self._shown, scored).items()}
        return of_world(self._batch.observe(self._shown), 0), info
