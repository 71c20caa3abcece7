"""Where a worker's time goes."""

import cProfile
import marshal
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from racecar_rl.workers.job import TrainingJob


class Stopwatch:
    def __init__(self) -> None:
        self.seconds: defaultdict[str, float] = defaultdict(float)

    @contextmanager
    def __call__(self, activity: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds[activity] += time.perf_counter() - start

    def take(self) -> dict[str, float]:
        """The seconds spent on each activity since the last call."""
        seconds = dict(self.seconds)
        self.seconds.clear()
        return seconds


@contextmanager
def profiled(job: TrainingJob, name: str) -> Iterator[None]:
    """With `--profile`, store what this block spends its time on, in the format that pstats reads."""
    if not job.settings.profile:
        yield
        return
    profile = cProfile.Profile()
    try:
        with profile:
            yield
    finally:
        profile.create_stats()
        job.run.store.put(f"profile/{name}.prof", marshal.dumps(profile.stats))
