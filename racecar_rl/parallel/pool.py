"""The worker pool."""

import contextlib
import itertools
import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Self, TypeVar

from racecar_rl.errors import RacecarError
from racecar_rl.parallel.processes import Processes
from racecar_rl.parallel.transport import Inline, Job, JobFailed, Reply, Transport, WorkerLost

Result = TypeVar("Result")
Arguments = tuple[Any, ...]

_POLL_SECONDS = 0.25


class Pool:
    """Runs `function(worker, *arguments)` on workers that keep private state between jobs.

    A job that raises gives JobFailed, and the pool stays usable. A worker that dies, or spends more than
    `timeout` seconds on one job, gives WorkerLost. The `run_` methods then close the pool. A caller that
    deals out jobs itself, with `submit` and `next_result`, may `replace` the worker instead.
    """

    def __init__(self, workers: int | Transport, timeout: float | None = 600.0) -> None:
        """A number gives that many processes, except that one worker runs inline."""
        if isinstance(workers, int):
            if workers < 1:
                raise ValueError(f"A pool needs at least one worker, not {workers}.")
            workers = Inline() if workers == 1 else Processes(workers)
        self.size, self.timeout = workers.size, timeout
        self._transport, self._closed = workers, False
        self._deadlines: dict[int, float] = {}  # of the busy workers, earliest first

    def run_each(self, function: Callable[..., Result], arguments: Sequence[Arguments]) -> list[Result]:
        """Run exactly once on every worker: worker i takes arguments[i]."""
        if len(arguments) != self.size:
            raise ValueError(f"{self.size} workers need as many tuples of arguments, not {len(arguments)}.")
        return self.run_map(function, arguments)

    def run_map(self, function: Callable[..., Result], arguments: Iterable[Arguments]) -> list[Result]:
        """Spread any number of jobs. Results keep their order."""
        results = dict(self._spread(function, arguments))
        return [results[number] for number in range(len(results))]

    def run_imap_unordered(
        self, function: Callable[..., Result], arguments: Iterable[Arguments]
    ) -> Iterator[Result]:
        """Yield results as they finish. Any other call on the pool abandons the rest."""
        return (result for _, result in self._spread(function, arguments))

    def run_collect(
        self,
        function: Callable[..., tuple[Result, int]],
        threshold: int,
        arguments: Arguments = (),
        on_progress: Callable[[int], None] | None = None,
    ) -> list[Result]:
        """Repeat a job that returns (item, increment) until the increments add up to `threshold`.

        Jobs under way then finish, and their items count. `on_progress` is given each new total.
        """
        items, total = [], 0
        repeats = itertools.takewhile(lambda _: total < threshold, itertools.repeat(arguments))
        for item, increment in self.run_imap_unordered(function, repeats):
            items.append(item)
            total += increment
            if on_progress:
                on_progress(total)
        return items

    def submit(self, worker: int, function: Callable[..., Any], *arguments: Any) -> None:
        """Start a job on an idle worker."""
        if self._closed:
            raise RacecarError("The worker pool is closed.")
        if worker in self._deadlines:
            raise ValueError(f"Worker {worker} is busy.")
        with self._closing_on(KeyboardInterrupt):  # half a message may have been written
            self._transport.send(worker, Job(function, arguments), self.timeout)
        self._deadlines[worker] = time.monotonic() + (self.timeout or math.inf)

    def next_result(self) -> tuple[int, Any]:
        """Wait for any submitted job, and return its worker and result."""
        with self._closing_on(KeyboardInterrupt):  # or read
            while not (reply := self._poll()):
                pass
        del self._deadlines[reply.worker]
        if reply.traceback:
            raise JobFailed(reply.worker, f"failed:\n{reply.traceback.rstrip()}")
        return reply.worker, reply.result

    def replace(self, worker: int) -> None:
        """Put an idle worker without state in the place of a lost one. Its job is dropped."""
        self._deadlines.pop(worker, None)
        self._transport.replace(worker)

    def close(self) -> None:
        self._closed = True
        self._deadlines.clear()
        self._transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _spread(
        self, function: Callable[..., Result], arguments: Iterable[Arguments]
    ) -> Iterator[tuple[int, Result]]:
        """Yield each job's number and result. The first `size` jobs go to the workers of their numbers."""
        with self._closing_on(WorkerLost):
            while self._deadlines:  # left over from a call that failed or was abandoned
                with contextlib.suppress(JobFailed):
                    self.next_result()
            jobs, numbers = enumerate(arguments), {}
            idle: Iterable[int] = range(self.size)
            while True:
                for worker, (number, each) in zip(idle, jobs, strict=False):
                    self.submit(worker, function, *each)
                    numbers[worker] = number
                if not self._deadlines:
                    return
                worker, result = self.next_result()
                yield numbers[worker], result
                idle = [worker]

    @contextlib.contextmanager
    def _closing_on(self, kind: type[BaseException]) -> Iterator[None]:
        try:
            yield
        except kind:
            self.close()
            raise

    def _poll(self) -> Reply | None:
        """An overdue worker is asked first and alone, so that a stream of other replies cannot hide it."""
        oldest, deadline = next(iter(self._deadlines.items()))
        if time.monotonic() < deadline:
            return self._transport.receive(self._deadlines, _POLL_SECONDS)
        if reply := self._transport.receive([oldest], 0):
            return reply
        raise WorkerLost(oldest, f"did not finish its job within {self.timeout:g} s.")
