"""Whole episodes, and the policies that make them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import gymnasium
import numpy as np

from racecar_rl.parallel.batches import has_fixed_size, pick, stack
from racecar_rl.parallel.seeds import derive_seeds, global_generators

Info = dict[str, Any]
PolicyFunction = Callable[[Any, Any, np.random.Generator], Any]
"""From the parameters, an observation and the episode's generator to an action."""


class Policy(ABC):
    """A policy for one Gymnasium environment."""

    parameters: Any = None
    rng: np.random.Generator

    def set_parameters(self, parameters: Any) -> None:
        self.parameters = parameters

    def reset(self, rng: np.random.Generator) -> None:
        """An episode begins, with a random stream of its own."""
        self.rng = rng

    @abstractmethod
    def act(self, observation: Any) -> tuple[Any, Info]:
        """The action, and anything to record with it."""

    def close(self) -> None:  # noqa: B027
        """Release whatever the policy holds."""


class FunctionPolicy(Policy):
    def __init__(self, function: PolicyFunction) -> None:
        self._function = function

    def act(self, observation: Any) -> tuple[Any, Info]:
        return self._function(self.parameters, observation, self.rng), {}


@dataclass(frozen=True)
class Path:
    """One episode. Observations and actions are batches, or lists if their space has no fixed size."""

    observations: Any
    actions: Any
    rewards: np.ndarray
    policy_infos: list[Info]
    env_infos: list[Info]
    final_observation: Any
    terminated: bool
    """False if it was cut short, so that the final observation still has a value."""

    def __len__(self) -> int:
        return len(self.rewards)


def run_episode(env: gymnasium.Env, policy: Policy, seed: int, limit: int, options: Info | None) -> Path:
    for_env, for_actions, for_policy, for_globals = derive_seeds(4, seed)
    steps = []
    with global_generators(for_globals):
        env.action_space.seed(for_actions)
        policy.reset(np.random.default_rng(for_policy))
        # Everything is copied, because environments and policies may reuse their buffers.
        observation, _ = deepcopy(env.reset(seed=for_env, options=deepcopy(options)))
        for _ in range(limit):
            action, policy_info = deepcopy(policy.act(observation))
            following, reward, terminated, truncated, env_info = deepcopy(env.step(action))
            steps.append((observation, action, float(reward), policy_info, env_info))
            observation = following
            if terminated or truncated:
                break
    observations, actions, rewards, policy_infos, env_infos = map(list, zip(*steps, strict=True))
    return Path(
        _stack_if_fixed(env.observation_space, observations),
        _stack_if_fixed(env.action_space, actions),
        np.array(rewards),
        policy_infos,
        env_infos,
        observation,
        bool(terminated),
    )


def first_reaching(paths: Iterable[Path], samples: int) -> list[Path]:
    """The fewest leading paths that have this many steps, or all of them. No further one is asked for."""
    kept, total = [], 0
    for path in paths if samples > 0 else ():
        kept.append(path)
        if (total := total + len(path)) >= samples:
            break
    return kept


def truncate_paths(paths: Iterable[Path], samples: int) -> list[Path]:
    """Drop trailing paths and shorten the last, to leave exactly this many steps if there are so many."""
    kept = first_reaching(paths, samples)
    if kept and (excess := sum(map(len, kept)) - samples) > 0:
        last = kept[-1]
        series = last.observations, last.actions, last.rewards, last.policy_infos, last.env_infos
        observations, actions, rewards, policy_infos, env_infos = pick(series, slice(-excess))
        final = pick(last.observations, -excess)
        kept[-1] = Path(observations, actions, rewards, policy_infos, env_infos, final, terminated=False)
    return kept


def _stack_if_fixed(space: gymnasium.Space, values: list[Any]) -> Any:
    return stack(space, values) if has_fixed_size(space) else values
