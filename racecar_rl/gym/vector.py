"""The environment of `gymnasium.make_vec`: every car in one call to the simulator."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from racecar_rl.gym.batch import Moment, Worlds
from racecar_rl.gym.spaces import of_world
from racecar_rl.gym.viewer import RENDERING, Viewer, checked_render_mode


class RacecarVectorEnv(VectorEnv):
    metadata = RENDERING | {"autoreset_mode": AutoresetMode.SAME_STEP}

    def __init__(
        self,
        num_envs: int,
        *,
        observation: str | Sequence[str] = "camera",
        render_mode: str | None = None,
        **options: Any,
    ) -> None:
        self.render_mode = checked_render_mode(render_mode)
        self._batch = batch = Worlds(num_envs, observation, options)
        self._viewer = Viewer(batch)
        self.num_envs = batch.worlds
        self.single_observation_space, self.single_action_space = batch.observation_space, batch.action_space
        self.observation_space = batch_space(batch.observation_space, self.num_envs)
        self.action_space = batch_space(batch.action_space, self.num_envs)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._batch.reset(self.np_random, seed is not None, options)
        self._viewer.cut()
        return self._report()

    def step(self, actions: Any) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        judged, rewards, terminated, truncated = self._batch.step(np.asarray(actions))
        observations, infos = self._report(judged)
        if (ended := terminated | truncated).any():
            seen, final = self._batch.observe(judged), np.full(self.num_envs, None)
            for world in np.flatnonzero(ended).tolist():
                final[world] = of_world(seen, world)
            infos |= _masked(
                {"final_obs": final, "final_info": _masked(self._batch.infos(judged, judged), ended)}, ended
            )
        return observations, rewards, terminated, truncated, infos

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        return tuple(self._viewer.render(self._batch.now, world) for world in range(self.num_envs))

    def close_extras(self, **_: Any) -> None:
        self._batch.close()

    def _report(self, scored: Moment | None = None) -> tuple[Any, dict[str, Any]]:
        now = self._batch.now
        return self._batch.observe(now), _masked(self._batch.infos(now, scored), np.ones(self.num_envs, bool))


def _masked(infos: dict[str, Any], mask: np.ndarray) -> dict[str, Any]:
    """By Gymnasium's convention, `_key` says which environments have `key`."""
    return infos | {f"_{key}": mask.copy() for key in infos}
