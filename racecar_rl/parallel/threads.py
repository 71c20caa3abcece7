"""Shares out work that releases the GIL among this process's cores."""

import functools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from racecar_rl.parallel.cores import usable_cores


def threads_for(shares: int) -> int:
    """How many threads to use for work that is worth dividing into so many shares."""
    return min(shares, usable_cores()) if shares > 1 else 1


def share_out(work: Callable[[int, int], None], parts: int, threads: int) -> None:
    """Call `work(thread, part)` for each part. The caller is thread 0, and a faster core takes more parts."""
    waiting = iter(range(parts))

    def take(thread: int) -> None:
        for part in waiting:
            work(thread, part)

    others = [_helpers(os.getpid()).submit(take, thread) for thread in range(1, threads)]
    take(0)
    for other in others:
        other.result()


@functools.cache
def _helpers(process: int) -> ThreadPoolExecutor:
    """For each process its own, since threads do not survive a fork. They start when first needed."""
    return ThreadPoolExecutor(usable_cores(), thread_name_prefix="share")
