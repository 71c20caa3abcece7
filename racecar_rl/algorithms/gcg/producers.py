"""Threads that prepare the next batches while the learner fits this one."""

from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack

from racecar_rl.algorithms.gcg.learner import GcgLearner
from racecar_rl.algorithms.gcg.losses import LabelledBatch
from racecar_rl.algorithms.gcg.options import BATCHES_AHEAD
from racecar_rl.algorithms.gcg.replay_buffer import EpisodeReplay
from racecar_rl.policy.gcg.network import one_thread


class BatchProducers:
    """Timing changes no batch: each comes from the pool and weights as they were when it was ordered."""

    def __init__(self, learner: GcgLearner, pool: EpisodeReplay, threads: int) -> None:
        self._learner = learner
        self._pool = pool
        self._ordered = deque[Future[LabelledBatch]]()
        self._on_close = ExitStack()
        self._on_close.enter_context(one_thread())  # the limit is the process's, so no thread may lift it
        self._threads = self._on_close.enter_context(ThreadPoolExecutor(threads, "gcg-batches"))
        pool.before_change = lambda: wait(self._ordered)

    def take(self, remaining: float) -> LabelledBatch:
        while len(self._ordered) <= BATCHES_AHEAD:
            self._ordered.append(self._threads.submit(self._learner.snapshot().batch, self._pool, remaining))
        return self._ordered.popleft().result()

    def close(self) -> None:
        self._on_close.close()
