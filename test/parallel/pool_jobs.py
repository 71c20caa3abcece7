"""Jobs for the tests of the pool, in a module that workers can import."""

import os
import re
import sys
import time


def identify(worker, tag=None):
    return worker.id, os.getpid(), tag


def count(worker):
    worker.state["count"] = worker.state.get("count", 0) + 1
    return worker.state["count"]


def square_after(worker, number, seconds):
    time.sleep(seconds)
    return number * number


def episode(worker, length):
    return (worker.id, count(worker)), length


def divide(worker, divisor):
    return 1 / divisor


def die_if(worker, doomed):
    if doomed:
        os._exit(7)


def hold_the_interpreter(worker):
    """A match that takes for ever, and lets no other thread run."""
    print("busy", file=sys.stderr, flush=True)
    re.match(r"(a*)*b", "a" * 100)


def surroundings(worker):
    import numpy  # noqa: F401
    from threadpoolctl import threadpool_info

    threads = {library["num_threads"] for library in threadpool_info()}
    return threads, os.environ["CUDA_VISIBLE_DEVICES"], {"torch", "numba"} & sys.modules.keys()
