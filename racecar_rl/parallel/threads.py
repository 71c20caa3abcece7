"""Shares out work that releases the GIL among this process's cores."""

import functools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from racecar_rl.parallel.cores import usable_cores


def threads_for(shares: int) -> int:
    """How many threads to use for work that is worth dividing into so many shares."""
    return min(shares, usable_cores()) if shares > 1 else 1


def share_out(work: Callable[[int], None], threads: int) -> None:
    """Call `work` with each number below `threads`, all at once. The caller's own thread takes 0."""
    others = [_helpers(os.getpid()).submit(work, k) for k in range(1, threads)]
    work(0)
    for other in others:
        other.result()


@functools.cache
def _helpers(process: int) -> ThreadPoolExecutor:
    """For each process its own, since threads do not survive a fork. They start when first needed."""
    return ThreadPoolExecutor(usable_cores(), thread_name_prefix="share")
