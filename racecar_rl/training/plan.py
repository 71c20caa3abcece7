"""From what the user gave to a new training job, with its parent and tracks. Nothing is written."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import psutil

from racecar_rl.algorithms.registry import training_of
from racecar_rl.console import short
from racecar_rl.errors import InputError
from racecar_rl.policy.kinds import checked_policy
from racecar_rl.policy.model import Model
from racecar_rl.race.rewards.choose import try_reward
from racecar_rl.race.rewards.trial import RewardTrial
from racecar_rl.settings.buckets import files_in_bucket
from racecar_rl.settings.document import DEFAULT, FALLBACK, PARENT
from racecar_rl.settings.learning import MAX_SEGMENT_STEPS
from racecar_rl.settings.option import options_of
from racecar_rl.settings.record import METADATA, PARAMS, SETTINGS, WorkerPlan
from racecar_rl.settings.resolve import Resolved, resolve_locations, resolve_training
from racecar_rl.settings.team import plan_workers
from racecar_rl.settings.text import MEGABYTE
from racecar_rl.settings.training import TrainingSettings
from racecar_rl.sim.choose import check_simulator
from racecar_rl.store.access import open_output, use_storage
from racecar_rl.store.inputs import inputs_folder, open_track, stored_settings
from racecar_rl.store.lookup import FoundModel, find_model, local_copy, named_runs, run_folder
from racecar_rl.store.run import NEWEST, Run
from racecar_rl.track.track import Track
from racecar_rl.training.job import training_rules

_FITTED = "what the reward has room for"


@dataclass(frozen=True)
class TrainingPlan:
    resolved: Resolved[TrainingSettings]
    tracks: list[Track]
    workers: list[WorkerPlan]
    parent: FoundModel | None
    opponents: list[Model]

    def try_reward(self) -> RewardTrial | None:
        settings = self.resolved.settings
        return try_reward(
            settings, self.resolved.metadata, self.tracks, training_rules(settings, self.tracks)
        )

    def fitted_to(self, trial: RewardTrial | None) -> "TrainingPlan":
        """With no more cars than have room for a copy of the reward, unless the user chose the number."""
        settings, origins = self.resolved.settings, self.resolved.origins
        field = "episodes_per_iteration" if settings.episodes_per_iteration else "cars"
        cars, flag = getattr(settings, field), options_of(TrainingSettings)[field].flag
        if not (trial and trial.cars) or cars <= (room := max(trial.cars, settings.workers)):
            return self
        cost = (
            f"Each car has its own copy of the reward, which takes {trial.megabytes_per_copy:,.0f} MB, "
            f"and {trial.import_seconds:.2f} s to import."
        )
        changes: dict[str, int] = {}
        if origins[field] in (DEFAULT, FALLBACK, PARENT):
            note = f"{cost} So {room} cars drive, not {cars}. {flag} chooses another number."
            changes[field] = room
            if field == "cars" and origins["segment_steps"] in (DEFAULT, PARENT):  # an update keeps its size
                changes["segment_steps"] = min(settings.segment_steps * cars // room, MAX_SEGMENT_STEPS)
        else:
            needed = trial.megabytes_per_copy * cars * len(self.tracks)
            note = f"{cost} {flag} {cars} needs {needed:,.0f} MB in all"
            memory = psutil.virtual_memory().total / MEGABYTE
            if needed > memory and not settings.ray:
                raise InputError(f"{note}, and this machine has {memory:,.0f} MB. Give {flag} {room}.")
            note += f", where {room} would be the default."
        resolved = replace(
            self.resolved,
            settings=settings.model_copy(update=changes),
            notes=(*self.resolved.notes, note),
            origins=origins | dict.fromkeys(changes, _FITTED),
        )
        return replace(self, resolved=resolved)


def plan_training(flags: Mapping[str, object]) -> TrainingPlan:
    flags, located = locate(flags)
    resolved, parent = _resolve(flags, located)
    settings = resolved.settings
    if parent:
        training_of(settings.algorithm).check_parent(settings, resolved.metadata, parent)
    tracks = [*map(open_track, settings.track)]
    workers, further = plan_workers(flags, settings, len(tracks), parent.as_parent if parent else None)
    opponents = [find_model(name, "best") for name in settings.opponent_models]
    for found in opponents:
        checked_policy(found.checkpoint.model, found.source)
    models = [found.checkpoint.model for found in opponents]
    return TrainingPlan(resolved, [*tracks, *map(open_track, further)], workers, parent, models)


def settings_in_force(flags: Mapping[str, object]) -> TrainingSettings:
    """Those of the run that would be resumed, or else of the one that would start."""
    flags, located = locate(flags)
    if run := run_to_resume(located):
        if run.checkpoints():
            return stored_settings(run)
        flags, located = locate(flags_to_start_again(run, flags, located))
    return _resolve(flags, located)[0].settings


def locate(flags: Mapping[str, object]) -> tuple[Mapping[str, object], TrainingSettings]:
    """Choose the storage, and fetch the files that only its bucket has.

    Returns the flags with those files, and settings that serve only to find the run and the parent.
    """
    located = resolve_locations(flags)
    use_storage(located.settings)
    fetched = {
        name: path
        for name, address in files_in_bucket(located.settings).items()
        if located.origins[name] == DEFAULT and (path := local_copy(address))
    }
    return {**flags, **fetched}, located.settings


def run_to_resume(settings: TrainingSettings) -> Run | None:
    """It may have no checkpoint yet. Without --out, it is the run of that --name, or else the newest."""
    if not settings.resume:
        return None
    run = Run(open_output(settings.out or str(named_runs().get(settings.name or "") or run_folder(None))))
    return run if run.has(SETTINGS) else None


def flags_to_start_again(
    run: Run, flags: Mapping[str, object], located: TrainingSettings
) -> Mapping[str, object]:
    """A run that ended before its first checkpoint starts again as it was, but for what is named now."""
    if run.has(NEWEST):
        raise InputError(
            f"{short(run.store.location)} cannot be resumed: the checkpoints in its model/ are gone. "
            "Put them back, or give --overwrite in place of --resume."
        )
    own = {"params": inputs_folder(run.store) / PARAMS} if run.has(METADATA) and not located.params else {}
    return {**flags, **own, "out": run.store.location}


def _resolve(
    flags: Mapping[str, object], located: TrainingSettings
) -> tuple[Resolved[TrainingSettings], FoundModel | None]:
    parent = find_model(located.parent, located.parent_checkpoint) if located.parent else None
    return resolve_training(flags, parent.as_parent if parent else None), parent


def check_machine(settings: TrainingSettings) -> None:
    check_simulator(settings.simulator)
    if settings.device == "cuda":
        from racecar_rl.gpu.runtime import require_gpu  # imports PyTorch

        require_gpu()
