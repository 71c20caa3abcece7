"""The parallel sampler: the policy goes to the workers, and whole episodes come back."""

import itertools
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from typing import Any, NamedTuple, Self

import gymnasium
import numpy as np

from racecar_rl.parallel.paths import (
    FunctionPolicy,
    Info,
    Path,
    Policy,
    PolicyFunction,
    first_reaching,
    run_episode,
)
from racecar_rl.parallel.pool import Pool
from racecar_rl.parallel.scope import Scope
from racecar_rl.parallel.seeds import derive_seeds
from racecar_rl.parallel.transport import Worker

Hook = Callable[[Worker], object]


class Sampler:
    """Gives each worker its own environment and policy. An inline pool uses the caller's objects.

    `env` is an environment, or a function that makes one. The hooks run on each worker, before the two
    arrive there and after.
    """

    def __init__(
        self,
        pool: Pool,
        env: gymnasium.Env | Callable[[], gymnasium.Env],
        policy: Policy | PolicyFunction,
        *,
        seed: int | None = None,
        scope: str | None = None,
        before: Hook | None = None,
        after: Hook | None = None,
    ) -> None:
        self._pool, self._scope = pool, Scope(pool, scope)
        self._env_params: Info = {}
        self.set_seed(seed)
        with ExitStack() as undo:
            undo.callback(self.terminate_task)
            if before:
                self._scope.set_up(before, [()] * pool.size)
            self._set_up(_populate, env, policy, after)
            undo.pop_all()

    def set_seed(self, seed: int | None) -> None:
        """Start the random streams again. An episode's depends only on the seed, the call and its number."""
        self._calls = np.random.SeedSequence(seed)

    def sample_paths(
        self,
        policy_params: Any,
        max_samples: int,
        max_path_length: int,
        *,
        env_params: Info | None = None,
        reset_arg: Info | None = None,
        reproducible: bool = False,
        on_progress: Callable[[int], None] | None = None,
    ) -> list[Path]:
        """Whole episodes with at least `max_samples` steps in all, in the order in which they began.

        `env_params` are attributes of the environment, which stay set. `reset_arg` is its reset's `options`.
        How many episodes are under way at the end depends on timing: `reproducible` drops those not needed.
        """
        plan = self._plan(max_path_length, env_params)
        self._set_up(_set_policy, policy_params)
        arguments = ((plan, number, reset_arg) for number in itertools.count())
        numbered = dict(self._pool.run_collect(_sample_episode, max_samples, arguments, on_progress))
        paths = [numbered[number] for number in range(len(numbered))]
        return first_reaching(paths, max_samples) if reproducible else paths

    def sample_tasks(
        self,
        policy_params: Sequence[Any],
        reset_args: Sequence[Info | None],
        max_samples: int,
        max_path_length: int,
        *,
        env_params: Info | None = None,
    ) -> list[list[Path]]:
        """At least `max_samples` steps for each pair of parameters and reset argument, grouped by pair.

        Worker i runs pair i, and any further pairs go to whichever is free. The result is reproducible.
        """
        if len(policy_params) != len(reset_args):
            raise ValueError(
                f"{len(policy_params)} tasks need as many reset arguments, not {len(reset_args)}."
            )
        plan = self._plan(max_path_length, env_params)
        tasks = enumerate(zip(policy_params, reset_args, strict=True))
        return self._pool.run_map(_sample_task, [(plan, task, *pair, max_samples) for task, pair in tasks])

    def terminate_task(self) -> None:
        """Close the environment and policy on every worker. Harmless twice, and the pool stays usable."""
        self._scope.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.terminate_task()

    def _plan(self, max_path_length: int, env_params: Info | None) -> "_Plan":
        if max_path_length < 1:
            raise ValueError(f"max_path_length must be at least 1, not {max_path_length}.")
        self._scope.check_open()
        if env_params:
            self._set_up(_set_env, merged := self._env_params | env_params)
            self._env_params = merged
        (call,) = self._calls.spawn(1)
        return _Plan(self._scope.name, call.generate_state(1, np.uint64).item(), max_path_length)

    def _set_up(self, function: Callable[..., None], *arguments: Any) -> None:
        self._scope.set_up(function, [(self._scope.name, *arguments)] * self._pool.size)


class _Plan(NamedTuple):
    """What the episodes of one call have in common."""

    scope: str
    seed: int
    max_path_length: int

    def run(self, worker: Worker, task: int, number: int, reset_arg: Info | None) -> Path:
        (seed,) = derive_seeds(1, self.seed, task, number)
        env, policy = worker.state[self.scope]
        return run_episode(env, policy, seed, self.max_path_length, reset_arg)


class _Pair(NamedTuple):
    env: gymnasium.Env
    policy: Policy

    def close(self) -> None:
        with closing(self.policy):
            self.env.close()


def _populate(worker: Worker, scope: str, env: Any, policy: Any, after: Hook | None) -> None:
    worker.state[scope] = _Pair(
        env if isinstance(env, gymnasium.Env) else env(),
        policy if hasattr(policy, "act") else FunctionPolicy(policy),
    )
    if after:
        after(worker)


def _set_env(worker: Worker, scope: str, attributes: Info) -> None:
    env = worker.state[scope].env
    for name, value in attributes.items():
        env.get_wrapper_attr(name)  # a misspelt name is an error, not a new attribute
        env.set_wrapper_attr(name, value)


def _set_policy(worker: Worker, scope: str, parameters: Any) -> None:
    worker.state[scope].policy.set_parameters(parameters)


def _sample_episode(
    worker: Worker, plan: _Plan, number: int, reset_arg: Info | None
) -> tuple[tuple[int, Path], int]:
    path = plan.run(worker, 0, number, reset_arg)
    return (number, path), len(path)


def _sample_task(
    worker: Worker, plan: _Plan, task: int, parameters: Any, reset_arg: Info | None, samples: int
) -> list[Path]:
    _set_policy(worker, plan.scope, parameters)
    return first_reaching((plan.run(worker, task, n, reset_arg) for n in itertools.count()), samples)
