"""Named slots on the workers, so that several users can share one pool."""

import uuid
from collections.abc import Callable, Sequence
from typing import Any

from racecar_rl.errors import RacecarError
from racecar_rl.parallel.pool import Arguments, Pool, Result
from racecar_rl.parallel.transport import Worker


class Scope:
    """`worker.state[name]` on every worker: something with a `close` method, that survives a restart."""

    def __init__(self, pool: Pool, name: str | None = None) -> None:
        self._pool, self.name = pool, name or uuid.uuid4().hex
        if self.name in pool.scopes:
            raise ValueError(f"The scope {self.name!r} is in use.")
        self._jobs = pool.scopes[self.name] = {}

    def set_up(self, function: Callable[..., Result], arguments: Sequence[Arguments]) -> list[Result]:
        """Like `Pool.run_each`. A worker's replacement repeats the latest call of each such function."""
        self.check_open()
        results = self._pool.run_each(function, arguments)
        self._jobs[function] = arguments
        return results

    def check_open(self) -> None:
        if not self._is_open:
            raise RacecarError(f"The scope {self.name!r} is closed, or its pool is.")

    def close(self) -> None:
        """Harmless twice, and after the pool has closed."""
        if self._is_open:
            del self._pool.scopes[self.name]
            self._pool.run_each(_vacate, [(self.name,)] * self._pool.size)

    @property
    def _is_open(self) -> bool:
        return self._pool.scopes.get(self.name) is self._jobs


def _vacate(worker: Worker, name: str) -> None:
    occupant: Any = worker.state.pop(name, None)
    if occupant is not None:
        occupant.close()
