"""The vectorised executor: the caller keeps the policy, and the workers step environments in lockstep."""

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, closing
from copy import deepcopy
from typing import Any, Self

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space, iterate

from racecar_rl.parallel.batches import SharedBatch, stack
from racecar_rl.parallel.block import Block, Outcome
from racecar_rl.parallel.pool import Arguments, Pool
from racecar_rl.parallel.scope import Scope
from racecar_rl.parallel.seeds import derive_seeds
from racecar_rl.parallel.transport import Worker


class Executor(VectorEnv):
    """`num_envs` environments in contiguous blocks, with same-step autoreset. `Pool(1)` runs them serially.

    `env` is an environment to copy, or a function that makes one. Closing leaves the pool open.
    """

    def __init__(
        self,
        pool: Pool,
        env: gymnasium.Env | Callable[[], gymnasium.Env],
        num_envs: int,
        max_path_length: int | None = None,
        *,
        scope: str | None = None,
    ) -> None:
        if num_envs < 1 or (max_path_length is not None and max_path_length < 1):
            raise ValueError(
                f"num_envs and max_path_length start at 1, not {num_envs} and {max_path_length}."
            )
        self._pool, self.num_envs = pool, num_envs
        size = math.ceil(num_envs / pool.size)
        self._blocks = [slice(worker * size, (worker + 1) * size) for worker in range(pool.size)]
        self._shared: SharedBatch | None = None
        self._observations: Any = None
        with ExitStack() as opened:
            self._scope = opened.enter_context(closing(Scope(pool, scope)))
            counts = [len(range(num_envs)[rows]) for rows in self._blocks]
            self._scope.set_up(_populate, [(self._scope.name, env, n, max_path_length) for n in counts])
            self._describe()
            space = self.single_observation_space
            if pool.shares_memory and SharedBatch.can_hold(space):
                self._shared = shared = opened.enter_context(closing(SharedBatch(space, num_envs)))
                self._scope.set_up(
                    _call, [(self._scope.name, "share", shared.path, num_envs, rows) for rows in self._blocks]
                )
            self._opened = opened.pop_all()

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Restart all, or those flagged in `options["reset_mask"]`. One seed gives each its own stream."""
        options = dict(options or {})
        mask = np.asarray(options.pop("reset_mask", [True] * self.num_envs))
        if mask.dtype != bool or mask.shape != (self.num_envs,):
            raise ValueError(f"reset_mask must be {self.num_envs} booleans, not {mask!r}.")
        if not mask.all():
            self._check_started()
        seeds: Sequence[int | None] = [None] * self.num_envs
        if seed is not None:
            seeds = seed if isinstance(seed, Sequence) else derive_seeds(self.num_envs, seed)
        shares = zip(self._deal(seeds, "seeds"), self._deal(mask.tolist(), "flags"), strict=True)
        outcomes = self._advance("reset", [(*share, options or None) for share in shares])
        return self._observations, self._stack_infos(outcomes)

    def step(self, actions: Any) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        self._check_started()
        previous = self._observations
        shares = self._deal(list(iterate(self.action_space, actions)), "actions")
        outcomes = self._advance("step", [(share,) for share in shares])
        for index, outcome in enumerate(outcomes):
            if outcome.truncated and "final_obs" not in outcome.info:  # its worker was lost
                outcome.info.update(
                    final_obs=list(iterate(self.observation_space, previous))[index], final_info={}
                )
        _, rewards, terminated, truncated = zip(*outcomes, strict=True)
        infos = self._stack_infos(outcomes)
        return self._observations, np.array(rewards), np.array(terminated), np.array(truncated), infos

    def call(self, name: str, *arguments: Any, **keywords: Any) -> tuple[Any, ...]:
        """Every environment's attribute of this name, or its result if it is a method."""
        results = self._run("call", [(name, arguments, keywords)] * self._pool.size)
        return tuple(result for block in results for result in block)

    def render(self) -> tuple[Any, ...]:
        return self.call("render")

    def close_extras(self, **_: Any) -> None:
        self._opened.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _describe(self) -> None:
        self.single_observation_space = self._common("observation_space")
        self.single_action_space = self._common("action_space")
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self.metadata = self.call("metadata")[0] | {"autoreset_mode": AutoresetMode.SAME_STEP}
        self.render_mode = self.call("render_mode")[0]

    def _common(self, name: str) -> gymnasium.Space:
        first, *others = self.call(name)
        if any(other != first for other in others):
            raise ValueError(f"The environments differ in their {name}.")
        return first

    def _check_started(self) -> None:
        if self._observations is None:
            raise gymnasium.error.ResetNeeded("Reset every environment first.")

    def _deal(self, values: Sequence[Any], what: str) -> list[Sequence[Any]]:
        if len(values) != self.num_envs:
            raise ValueError(f"{self.num_envs} environments need as many {what}, not {len(values)}.")
        return [values[rows] for rows in self._blocks]

    def _run(self, verb: str, arguments: Iterable[Arguments]) -> list[Any]:
        self._scope.check_open()
        return self._pool.run_each(_call, [(self._scope.name, verb, *each) for each in arguments])

    def _advance(self, verb: str, arguments: Iterable[Arguments]) -> list[Outcome]:
        answers = self._run(verb, arguments)
        if self._shared:
            self._observations = deepcopy(self._shared.arrays)
        else:
            sent = [observation for _, observations in answers for observation in observations]
            self._observations = stack(self.single_observation_space, sent)
        return [outcome for outcomes, _ in answers for outcome in outcomes]

    def _stack_infos(self, outcomes: list[Outcome]) -> dict[str, Any]:
        infos: dict[str, Any] = {}
        for index, outcome in enumerate(outcomes):
            infos = self._add_info(infos, outcome.info, index)
        return infos


def _populate(worker: Worker, scope: str, *arguments: Any) -> None:
    worker.state[scope] = Block(*arguments)


def _call(worker: Worker, scope: str, verb: str, *arguments: Any) -> Any:
    return getattr(worker.state[scope], verb)(*arguments)
