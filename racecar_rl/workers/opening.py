"""Opens a run for training, new or resumed. Every input is checked before anything is written."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from racecar_rl.errors import InputError
from racecar_rl.policy.architecture import architecture
from racecar_rl.policy.kinds import require_network
from racecar_rl.policy.runner import checked_network
from racecar_rl.policy.weights import checked_weights
from racecar_rl.race.rewards.choose import try_reward
from racecar_rl.settings.buckets import files_in_bucket
from racecar_rl.settings.conflicts import Citations
from racecar_rl.settings.describe import describe
from racecar_rl.settings.document import DEFAULT, FALLBACK
from racecar_rl.settings.families import family_of
from racecar_rl.settings.metadata import ModelMetadata
from racecar_rl.settings.paths import lies_in
from racecar_rl.settings.resolve import Resolved, idle_notes, resolve_training
from racecar_rl.settings.storage import StorageOptions
from racecar_rl.settings.team import plan_workers
from racecar_rl.settings.text import is_file
from racecar_rl.settings.training import TrainingSettings
from racecar_rl.settings.values import spell
from racecar_rl.sim.choose import check_simulator
from racecar_rl.store.access import flush_uploads, open_output, use_storage
from racecar_rl.store.inputs import REWARD, clear_run, store_inputs, store_settings
from racecar_rl.store.local import LocalStore
from racecar_rl.store.lookup import (
    PRETRAINED,
    RUNS,
    FoundModel,
    find_model,
    local_copy,
    new_run_folder,
    run_folder,
)
from racecar_rl.store.run import SETTINGS, Run
from racecar_rl.track.load import load_track
from racecar_rl.workers.console import command_line, log, short
from racecar_rl.workers.families import check_inputs, loops_of
from racecar_rl.workers.job import TrainingJob, training_rules

_LIMITS = ("seconds", "steps", "max_episodes")
_MAY_CHANGE = {*_LIMITS, "video", "final_video", "trace", "profile"}
_MAY_CHANGE |= {"sync", "ray", "worker_timeout", "worker_restarts", "reward_processes"}
_MAY_CHANGE |= {"distill", "distill_steps", "pace", "push", "snapshots", "snapshot_gap"}
_MAY_CHANGE |= {"max_updates", "evaluate_every", "save_every", "log_every"}
"""The options that a resumed run can be given anew."""
_HOW_IT_STARTED = ("out", "resume", "overwrite", "params", "model_metadata", "hyperparameters", "parent")
_NOT_COMPARED = {*_HOW_IT_STARTED, *StorageOptions.model_fields}


@contextmanager
def open_for_training(flags: Mapping[str, object]) -> Iterator[TrainingJob]:
    """Holds the run's lock. `--resume` on a folder with no checkpoint yet starts the run."""
    resolved = resolve_training(flags)
    use_storage(resolved.settings)
    if fetched := _fetch_missing_files(resolved):
        resolved = resolve_training(flags := {**flags, **fetched})
    settings = resolved.settings
    _check_machine(settings)
    if run := run_to_resume(settings):
        with run.store.writing():
            job = _resumed(TrainingJob.stored_in(run), resolved)
            _say_how_to_watch(run)
            yield job
        return
    if settings.resume:
        log.warning("Note: there is no checkpoint to resume from, so the run starts now.")

    parent = find_model(settings.parent, settings.parent_checkpoint) if settings.parent else None
    settings, metadata = _continuing(flags, resolved, parent) if parent else (settings, resolved.metadata)
    inherited = parent.tracks() if parent and resolved.origins["track"] == DEFAULT else []
    tracks = inherited or [load_track(name) for name in settings.track]
    plans, extra_tracks = plan_workers(flags, settings, len(tracks))
    tracks += map(load_track, extra_tracks)
    check_inputs(settings)
    trial = try_reward(settings, metadata, tracks, training_rules(settings, tracks))
    for note in (*resolved.notes, *(trial.notes if trial else ())):
        log.warning("Note: %s", note)

    run = Run(open_output(settings.out or new_run_folder()))
    with run.store.writing():
        _make_room(run, settings, parent)
        store_inputs(run, settings, metadata, tracks, plans)
        flush_uploads()  # other nodes read them
        _say_how_to_watch(run)
        yield TrainingJob(settings, metadata, tracks, plans, run, parent.checkpoint if parent else None)


def _say_how_to_watch(run: Run) -> None:
    if isinstance(run.store, LocalStore):
        folder = short(run.store.location)
        log.info("Watch it: %s", command_line("dashboard", *[folder] * (Path(folder).parent != RUNS)))


def _check_machine(settings: TrainingSettings) -> None:
    check_simulator(settings.simulator)
    if settings.device == "cuda":
        from racecar_rl.gpu.runtime import require_gpu  # imports PyTorch

        require_gpu()


def run_to_resume(settings: TrainingSettings) -> Run | None:
    if not settings.resume:
        return None
    run = Run(open_output(settings.out or run_folder(None)))
    return run if run.has(SETTINGS) and run.checkpoints() else None


def _fetch_missing_files(resolved: Resolved[TrainingSettings]) -> dict[str, Path]:
    return {
        name: path
        for name, address in files_in_bucket(resolved.settings).items()
        if resolved.origins[name] == DEFAULT and (path := local_copy(address))
    }


def _resumed(job: TrainingJob, asked: Resolved[TrainingSettings]) -> TrainingJob:
    """The run's own settings hold. The command that started it may be repeated, but not contradicted."""
    run, changes = job.run, {}
    for option in describe(TrainingSettings):
        new, old = getattr(asked.settings, option.field), getattr(job.settings, option.field)
        if asked.origins[option.name] in (DEFAULT, FALLBACK) or new == old or option.field in _NOT_COMPARED:
            continue
        if option.field not in _MAY_CHANGE:
            raise InputError(
                f"{short(run.store.location)} was started with {option.flag} {spell(old) or 'unset'}, "
                f"and --resume cannot change that to {spell(new)}. --from starts a new run from its weights."
            )
        changes[option.field] = new
    if changes.keys() & set(_LIMITS):  # or an old limit would end the run again at once
        changes |= {name: getattr(asked.settings, name) for name in _LIMITS}
    if asked.settings.model_metadata and asked.metadata != job.metadata:
        raise InputError(
            f"{asked.settings.model_metadata} is not the model metadata that the run started with."
        )
    reward = Path(job.settings.reward)
    if reward.is_absolute():  # and so not a built-in one
        if not is_file(reward):
            raise InputError(f"{reward} is gone. {run.store.where(REWARD)} is a copy to put back.")
        if reward.read_bytes() != run.store.get(REWARD):
            log.warning("Note: %s has changed since the run started. The new version is used.", reward)
    _check_machine(job.settings)
    settings = job.settings.model_copy(update=changes)
    family_of(settings.algorithm).check(settings, job.metadata, Citations(settings, asked.origins))
    for note in idle_notes(settings, asked.origins):
        log.warning("Note: %s", note)
    name, checkpoint = run.load_chosen("last")
    run.set_aside_after(checkpoint.model.manifest.checkpoint)
    log.info("Resuming from checkpoint %s.", name)
    store_settings(run, settings)
    flush_uploads()
    return replace(job, settings=settings, resumed=checkpoint)


def _continuing(
    flags: Mapping[str, object], resolved: Resolved[TrainingSettings], parent: FoundModel
) -> tuple[TrainingSettings, ModelMetadata]:
    """A parent brings its metadata and network, unless others were asked for. Those must fit its weights."""
    if loops := loops_of(resolved.settings.algorithm):
        loops.check_parent(resolved.settings, parent)
        log.info("Continuing from %s, checkpoint %s.", short(parent.source), parent.checkpoint_name)
        own = resolved.origins["model_metadata"] != DEFAULT
        return resolved.settings, resolved.metadata if own else parent.checkpoint.model.manifest.metadata
    require_network(
        parent.checkpoint.model, parent.source, "continued by PPO or SAC, only by its own --algorithm"
    )
    checked_network(parent.checkpoint.model, parent.source)
    checked_weights(parent.checkpoint.model, parent.source)
    theirs, inherited = parent.checkpoint.model.manifest, dict[str, object]()
    if resolved.origins["network"] == DEFAULT:
        inherited["network"] = theirs.network
    if resolved.origins["model_metadata"] == resolved.origins["algorithm"] == DEFAULT:
        inherited["algorithm"] = theirs.metadata.algorithm
    settings = resolve_training({**flags, **inherited}).settings  # again, since each has defaults of its own
    metadata = theirs.metadata if "algorithm" in inherited else resolved.metadata
    mine = metadata.algorithm, architecture(metadata, settings.network)
    if mine != (theirs.metadata.algorithm, architecture(theirs.metadata, theirs.network)):
        raise InputError(
            f"{parent.source} cannot be continued with these settings. Keep its algorithm "
            f"({theirs.metadata.algorithm}), network ({theirs.network}), sensors "
            f"({', '.join(theirs.metadata.sensors)}) and number of outputs ({theirs.metadata.actions.size})."
        )
    log.info("Continuing from %s, checkpoint %s.", short(parent.source), parent.checkpoint_name)
    return settings, metadata


def _make_room(run: Run, settings: TrainingSettings, parent: FoundModel | None) -> None:
    store = run.store
    if not store.list():
        return
    if not run.has(SETTINGS):
        raise InputError(f"{store.location} is not empty, and is not a run. Choose another --out.")
    if parent and parent.source != PRETRAINED and lies_in(parent.source, store.location):
        raise InputError(f"{store.location} is the parent's own folder. Choose another --out.")
    if (run.checkpoints() or store.list("metrics")) and not settings.overwrite:
        raise InputError(
            f"{store.location} already holds a run. Add --resume or --overwrite, or choose another --out."
        )
    clear_run(run)
