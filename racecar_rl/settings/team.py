"""Which tracks and settings each rollout worker has."""

from collections.abc import Mapping

from racecar_rl.errors import InputError
from racecar_rl.settings.objects import COUNT_OF, ObjectOptions
from racecar_rl.settings.params import own_record, worker_file
from racecar_rl.settings.parent import Parent
from racecar_rl.settings.record import WorkerPlan
from racecar_rl.settings.resolve import resolve_training
from racecar_rl.settings.training import StartOptions, TrainingSettings

_PER_WORKER = (*StartOptions.model_fields, *ObjectOptions.model_fields)


def plan_workers(
    flags: Mapping[str, object], settings: TrainingSettings, tracks: int, parent: Parent | None
) -> tuple[list[WorkerPlan], list[str]]:
    """Also returns the names of further tracks, which the plans number from `tracks` on."""
    if settings.multi_config and settings.params and (record := own_record(settings.params)):
        if (settings.workers, tracks) != (len(record.workers), len(record.settings["track"])):
            raise InputError(
                f"Each worker of the run in {settings.params.parent} has its own tracks. "
                "Give --no-multi-config to change them, or the number of workers."
            )
        copies = [str(settings.params.parent / key) for key in record.track_keys()]
        return record.workers, copies[tracks:]
    plans, further = [], list[str]()
    for worker in range(settings.workers):
        numbers, own = list(range(tracks)), {}
        if settings.split_tracks:
            numbers = numbers[worker :: settings.workers] or [worker % tracks]
        if settings.multi_config and settings.params and worker:
            path = worker_file(settings.params, worker)
            theirs = resolve_training({**flags, "params": path, "workers": 1}, parent)
            written = {name for name, origin in theirs.origins.items() if origin.startswith(f"{path.name}:")}
            if "race_type" in written:
                written |= {*COUNT_OF.values(), "obstacle_positions"}
            own = {name: getattr(theirs.settings, name) for name in _PER_WORKER if name in written}
            if "track" in written:
                numbers = [tracks + len(further) + k for k in range(len(theirs.settings.track))]
                further += theirs.settings.track
        plans.append(WorkerPlan(tracks=numbers, settings=own))
    return plans, further
