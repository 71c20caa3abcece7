"""The worker pool."""

import contextlib
import itertools
import logging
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
_log = logging.getLogger(__name__)


class Pool:
    """Runs `function(worker, *arguments)` on workers that keep private state between jobs.

    A job that raises gives JobFailed, and the pool stays usable. A worker that dies, or spends more than
    `timeout` seconds on one job, is lost. The `run_` methods replace it and run its job again, up to
    `restarts` times in the pool's life; after that they close the pool and raise WorkerLost. A caller that
    deals out jobs itself, with `submit` and `next_result`, always gets WorkerLost, and may `replace` it.
    """

    def __init__(self, workers: int | Transport, timeout: float | None = 600.0, restarts: int = 0) -> None:
        """A number gives that many processes, except that one worker runs inline."""
        if isinstance(workers, int):
            if workers < 1:
                raise ValueError(f"A pool needs at least one worker, not {workers}.")
            workers = Inline() if workers == 1 else Processes(workers)
        self.size, self.shares_memory = workers.size, workers.shares_memory
        self.timeout, self.restarts = timeout, restarts
        self.scopes: dict[str, dict[Callable[..., Any], Sequence[Arguments]]] = {}
        """The jobs that built each open Scope, with every worker's arguments."""
        self._transport, self._closed = workers, False
        self._deadlines: dict[int, tuple[float, float]] = {}  # of the busy workers, each with its time-out
        self._backlogs: list[list[Job]] = [[] for _ in range(self.size)]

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
        arguments: Arguments | Iterator[Arguments] = (),
        on_progress: Callable[[int], None] | None = None,
    ) -> list[Result]:
        """Repeat a job that returns (item, increment) until the increments add up to `threshold`.

        Jobs under way then finish, and their items count. An iterator gives each job arguments of its own.
        `on_progress` is given each new total.
        """
        items, total = [], 0
        endless = arguments if isinstance(arguments, Iterator) else itertools.repeat(arguments)
        repeats = itertools.takewhile(lambda _: total < threshold, endless)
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
        self._backlogs[worker].append(Job(function, arguments))
        self._send_next(worker)

    def next_result(self) -> tuple[int, Any]:
        """Wait for any submitted job, and return its worker and result."""
        if not self._deadlines:
            raise ValueError("No job has been submitted, so no result can come.")
        while True:
            with self._closing_on_interrupt():
                while not (reply := self._poll()):
                    pass
            del self._deadlines[reply.worker]
            if reply.traceback:
                self._backlogs[reply.worker].clear()
                raise JobFailed(reply.worker, f"failed:\n{reply.traceback.rstrip()}")
            if not self._backlogs[reply.worker]:
                return reply.worker, reply.result
            self._send_next(reply.worker)

    def replace(self, worker: int) -> None:
        """Put an idle worker in the place of a lost one. Its job is dropped, and its scopes are rebuilt."""
        self._deadlines.pop(worker, None)
        self._backlogs[worker] = [
            Job(function, arguments[worker])
            for jobs in self.scopes.values()
            for function, arguments in jobs.items()
        ]
        self._transport.replace(worker)

    def close(self) -> None:
        self._closed = True
        self._deadlines.clear()
        self.scopes.clear()
        self._transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _spread(
        self, function: Callable[..., Result], arguments: Iterable[Arguments]
    ) -> Iterator[tuple[int, Result]]:
        """Yield each job's number and result. The first `size` jobs go to the workers of their numbers."""
        while self._deadlines:  # left over from a call that failed or was abandoned
            with self._restarting(), contextlib.suppress(JobFailed):
                self.next_result()
        jobs = enumerate(arguments)
        dealt = dict(zip(range(self.size), jobs, strict=False))
        while dealt:
            with self._restarting():
                for worker, (_, each) in dealt.items():
                    if worker not in self._deadlines:
                        self.submit(worker, function, *each)
                worker, result = self.next_result()
                yield dealt.pop(worker)[0], result
                if job := next(jobs, None):
                    dealt[worker] = job

    def _send_next(self, worker: int) -> None:
        with self._closing_on_interrupt():
            self._transport.send(worker, self._backlogs[worker].pop(0), self.timeout)
        timeout = self.timeout or math.inf
        self._deadlines[worker] = time.monotonic() + timeout, timeout

    @contextlib.contextmanager
    def _restarting(self) -> Iterator[None]:
        try:
            yield
        except WorkerLost as lost:
            if self.restarts <= 0:
                self.close()
                raise
            self.restarts -= 1
            _log.warning("%s Restarting it. Restarts left: %d.", lost, self.restarts)
            self.replace(lost.worker)

    @contextlib.contextmanager
    def _closing_on_interrupt(self) -> Iterator[None]:
        """Half a message may have been written or read."""
        try:
            yield
        except KeyboardInterrupt:
            self.close()
            raise

    def _poll(self) -> Reply | None:
        """An overdue worker is asked first and alone, so that a stream of other replies cannot hide it."""
        oldest, (deadline, timeout) = min(self._deadlines.items(), key=lambda busy: busy[1])
        if time.monotonic() < deadline:
            return self._transport.receive(self._deadlines, _POLL_SECONDS)
        if reply := self._transport.receive([oldest], 0):
            return reply
        raise WorkerLost(oldest, f"did not finish its job within {timeout:g} s.")
