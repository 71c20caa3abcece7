"""The vector environment, as Stable-Baselines3 wants it."""

from typing import Any

import numpy as np
from gymnasium.vector import VectorEnv
from stable_baselines3.common.vec_env import VecEnv


class Sb3VecEnv(VecEnv):
    def __init__(self, envs: VectorEnv) -> None:
        self.envs = envs
        super().__init__(envs.num_envs, envs.single_observation_space, envs.single_action_space)

    def reset(self) -> Any:
        observations, _ = self.envs.reset(seed=self._seeds[0], options=self._options[0] or None)
        self._reset_seeds()
        self._reset_options()
        return observations

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> Any:
        observations, rewards, terminated, truncated, info = self.envs.step(self._actions)
        ended, infos = terminated | truncated, list[dict[str, Any]]()
        names = [name for name in info if not name.startswith(("_", "final_"))]
        for i, is_over in enumerate(ended.tolist()):
            infos.append({name: (info["final_info"] if is_over else info)[name][i] for name in names})
            if is_over:
                infos[i] |= {
                    "terminal_observation": info["final_obs"][i],
                    "TimeLimit.truncated": truncated[i],
                }
        return observations, rewards, ended, infos

    def close(self) -> None:
        self.envs.close()

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [getattr(self.envs, attr_name) for _ in self._get_indices(indices)]

    def env_is_wrapped(self, wrapper_class: Any, indices: Any = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

    def set_attr(self, *arguments: Any, **keywords: Any) -> Any:
        raise NotImplementedError("The cars are one batch, with no environment of their own.")

    env_method = set_attr
