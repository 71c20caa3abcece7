"""Many training runs at once, each in a worker that stays warm for the next."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from racecar_rl.algorithms.registry import traits_of
from racecar_rl.console import log
from racecar_rl.evaluation.results import TrainingResult
from racecar_rl.parallel.choose import open_transport
from racecar_rl.parallel.pool import Pool
from racecar_rl.store.access import flush_uploads
from racecar_rl.training import runner
from racecar_rl.training.job import Monitor, TrainingJob
from racecar_rl.training.run_setup import NOTHING_TO_RESUME, open_for_training

RESTARTS = 5


def open_pool(size: int, ray: str | None = None) -> Pool:
    """A run has time-outs of its own. One whose worker is killed goes on from its last checkpoint."""
    return Pool(open_transport(size, ray), timeout=None, restarts=RESTARTS)


def train_or_resume(
    flags: Mapping[str, Any], monitor: Monitor | None = None
) -> tuple[TrainingJob, TrainingResult]:
    """Every core has a run already, so a reward gets one process."""
    alone = {"reward_processes": 1} if traits_of(flags.get("algorithm", "ppo")).model_free else {}
    with open_for_training({**alone, "final_video": False, **flags, "resume": True}) as job:
        result = runner.train(replace(job, monitor=monitor))
    flush_uploads()
    return job, result


@contextmanager
def noting(notes: list[str]) -> Iterator[None]:
    """A worker's warnings are collected, so that each can be shown once."""

    class Collecting(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if record.getMessage() != NOTHING_TO_RESUME:
                notes.append(record.getMessage())

    log.addHandler(handler := Collecting(logging.WARNING))
    try:
        yield
    finally:
        log.removeHandler(handler)
