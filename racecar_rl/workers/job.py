"""A training job: checked and recorded once, then opened by each worker."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from racecar_rl.errors import InputError
from racecar_rl.policy.architecture import architecture
from racecar_rl.policy.runner import checked_policy
from racecar_rl.race.rewards.choose import try_reward
from racecar_rl.race.rules import Rules
from racecar_rl.settings.document import DEFAULT
from racecar_rl.settings.metadata import ModelMetadata
from racecar_rl.settings.resolve import Resolved, resolve_training
from racecar_rl.settings.training import TrainingSettings
from racecar_rl.sim.car import MIN_SPEED
from racecar_rl.sim.interface import STEP_HZ
from racecar_rl.store.checkpoint import Checkpoint
from racecar_rl.store.inputs import store_inputs, stored_metadata, stored_settings, stored_tracks
from racecar_rl.store.local import open_store
from racecar_rl.store.lookup import FoundModel, find_model, new_run_folder
from racecar_rl.store.run import SETTINGS, Run
from racecar_rl.track.load import load_track
from racecar_rl.track.track import Track
from racecar_rl.workers.console import log, short

_RUN_FILES = (
    "model/",
    "ip/",
    "tracks/",
    "training-simtrace/",
    "metrics/",
    "mp4/",
    "evaluation-",
    "reward_output",
)


@dataclass(frozen=True)
class TrainingJob:
    settings: TrainingSettings
    metadata: ModelMetadata
    tracks: Sequence[Track]
    run: Run
    parent: Checkpoint | None = None

    @property
    def rules(self) -> Rules:
        return training_rules(self.settings, self.tracks)


def training_rules(settings: TrainingSettings, tracks: Sequence[Track]) -> Rules:
    slowest_lap = max(track.length for track in tracks) / MIN_SPEED
    return Rules(
        objects=settings,
        start_offset=settings.start_offset,
        start_advance=settings.start_advance if settings.change_start else 0.0,
        reverse=settings.reverse,
        alternate=settings.alternate,
        max_steps=round(1.2 * slowest_lap * STEP_HZ),
        seed=settings.seed,
    )


def create_job(flags: Mapping[str, object]) -> TrainingJob:
    """Check every input, and only then write anything."""
    resolved = resolve_training(flags)
    settings, metadata, parent, tracks = resolved.settings, resolved.metadata, None, []
    if settings.parent:
        parent = find_model(settings.parent, settings.parent_checkpoint)
        settings, metadata = _continuing(resolved, parent)
        tracks = parent.tracks() if resolved.origins["track"] == DEFAULT else []
    tracks = tracks or [load_track(name) for name in settings.track]
    trial = try_reward(settings, metadata, tracks, training_rules(settings, tracks))
    for note in (*resolved.notes, *(trial.notes if trial else ())):
        log.warning("Note: %s", note)

    run = Run(open_store(settings.out or new_run_folder()))
    _make_room(run, settings, parent)
    store_inputs(run, settings, metadata, tracks)
    return TrainingJob(settings, metadata, tracks, run, parent.checkpoint if parent else None)


def open_job(location: str) -> TrainingJob:
    run = Run(open_store(location))
    return TrainingJob(stored_settings(run), stored_metadata(run), stored_tracks(run), run)


def _continuing(
    resolved: Resolved[TrainingSettings], parent: FoundModel
) -> tuple[TrainingSettings, ModelMetadata]:
    """A parent brings its metadata and network, unless others were asked for. Those must fit its weights."""
    checked_policy(parent.checkpoint.model, parent.source)
    theirs, settings, metadata = parent.checkpoint.model.manifest, resolved.settings, resolved.metadata
    if resolved.origins["network"] == DEFAULT:
        settings = settings.model_copy(update={"network": theirs.network})
    if resolved.origins["model_metadata"] == resolved.origins["algorithm"] == DEFAULT:
        metadata = theirs.metadata
        settings = settings.model_copy(update={"algorithm": metadata.algorithm})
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
    if not (keys := store.list()):
        return
    if not run.has(SETTINGS):
        raise InputError(f"{store.location} is not empty, and is not a run. Choose another --out.")
    if parent and parent.run and parent.run.store.location == store.location:
        raise InputError(f"{store.location} is the parent's own folder. Choose another --out.")
    if not settings.overwrite:
        raise InputError(f"{store.location} already holds a run. Choose another --out, or add --overwrite.")
    for key in keys:
        if key.startswith(_RUN_FILES):
            store.delete(key)
