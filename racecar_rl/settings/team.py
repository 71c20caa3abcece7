"""Which tracks and settings each rollout worker has."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from racecar_rl.settings.objects import COUNT_OF, ObjectOptions
from racecar_rl.settings.params import worker_file
from racecar_rl.settings.resolve import resolve_training
from racecar_rl.settings.training import StartOptions, TrainingSettings

_PER_WORKER = (*StartOptions.model_fields, *ObjectOptions.model_fields)


class WorkerPlan(NamedTuple):
    tracks: list[int]
    """Positions among the job's tracks."""
    settings: dict[str, Any]
    """Those that differ from the job's."""


def plan_workers(
    flags: Mapping[str, object], settings: TrainingSettings, tracks: int
) -> tuple[list[WorkerPlan], list[str]]:
    """Also returns the names of further tracks, which the plans number from `tracks` on."""
    plans, further = [], list[str]()
    for worker in range(settings.workers):
        numbers, own = list(range(tracks)), {}
        if settings.split_tracks:
            numbers = numbers[worker :: settings.workers] or [worker % tracks]
        if settings.multi_config and settings.params and worker:
            path = worker_file(settings.params, worker)
            theirs = resolve_training({**flags, "params": path, "workers": 1})
            written = {name for name, origin in theirs.origins.items() if origin.startswith(f"{path.name}:")}
            if "race_type" in written:
                written |= {*COUNT_OF.values(), "obstacle_positions"}
            own = {name: getattr(theirs.settings, name) for name in _PER_WORKER if name in written}
            if "track" in written:
                numbers = [tracks + len(further) + k for k in range(len(theirs.settings.track))]
                further += theirs.settings.track
        plans.append(WorkerPlan(numbers, own))
    return plans, further
