"""Reopens a run. Its own settings hold: the command that started it may be repeated, but not contradicted."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from racecar_rl.algorithms.registry import CHANGEABLE, declaration_of, training_of
from racecar_rl.console import log, short
from racecar_rl.errors import InputError
from racecar_rl.race.rewards.choose import try_reward
from racecar_rl.settings.document import SAME_RUN, UNNAMED, Citations, Given
from racecar_rl.settings.option import describe
from racecar_rl.settings.parent import HOW_IT_STARTED, LIMITS, Parent
from racecar_rl.settings.record import FORMAT_VERSION, MAX_BYTES, REWARD, CodeOption, Record, portable
from racecar_rl.settings.resolve import Resolved, idle_notes, resolve_training
from racecar_rl.settings.text import read_bytes
from racecar_rl.settings.training import TrainingSettings
from racecar_rl.settings.values import spell
from racecar_rl.sim.choose import check_downloads
from racecar_rl.store.access import flush_uploads
from racecar_rl.store.code import CodeFiles, add_version, check_room_for_reward, source_of
from racecar_rl.store.inputs import inputs_folder, load_record, store_record
from racecar_rl.store.run import Run
from racecar_rl.track.load import load_track
from racecar_rl.training.announcing import say_reward
from racecar_rl.training.job import TrainingJob, training_rules
from racecar_rl.training.plan import check_machine

_MAY_CHANGE = {*LIMITS, "video", "final_video", "trace", "profile", *CHANGEABLE}
_MAY_CHANGE |= {"sync", "ray", "worker_timeout", "worker_restarts", "reward_processes", "compile_reward"}
"""The options that a resumed run can be given anew."""
_NOT_COMPARED = {*HOW_IT_STARTED, "hyperparameters", "parent"}


def resume(run: Run, flags: Mapping[str, object]) -> TrainingJob:
    job, record = TrainingJob.stored_in(run), load_record(run)
    layer = {field: Given(value, SAME_RUN) for field, value in job.settings}
    withheld = frozenset({*HOW_IT_STARTED, *LIMITS, "hyperparameters", *record.code})
    asked = resolve_training(flags, Parent(layer, job.metadata, withheld, SAME_RUN))
    changes = _changes(job, record, asked)
    settings = job.settings.model_copy(update=changes)
    check_machine(settings)
    check_downloads(settings.simulator, job.metadata.car, job.tracks)
    declaration_of(settings.algorithm).check(settings, job.metadata, Citations(settings, asked.origins))
    for note in idle_notes(settings, asked.origins):
        log.warning("Note: %s", note)

    paths: dict[str, str] = {}
    new: list[CodeOption] = []
    for option in record.code:
        named = None if asked.origins[option] in UNNAMED else Path(getattr(asked.settings, option))
        path, is_new = _choose_code(run, record, option, named)
        paths[option] = str(path)
        new += [option] if is_new else []
        if named:
            record.code[option].source = source_of(named, run)
    job = replace(job, settings=TrainingSettings.model_validate(dict(settings) | paths))
    versions = {option: _try(job, record, option) for option in new}
    say_reward(job.settings)

    name, checkpoint = run.load_chosen("last")
    run.set_aside_after(checkpoint.model.manifest.checkpoint)
    log.info("Resuming from checkpoint %s.", name)
    for option, files in versions.items():
        add_version(run, record, option, files, checkpoint.model.manifest.steps)
    record.settings |= portable(settings.model_dump(mode="json", include=set(changes)), run.store.location)
    store_record(run, record)
    if "reward" in versions:
        run.store.put(REWARD, versions["reward"].content)
    flush_uploads()
    return replace(job, resumed=checkpoint)


def _changes(job: TrainingJob, record: Record, asked: Resolved[TrainingSettings]) -> dict[str, Any]:
    changes = {}
    for option in describe(TrainingSettings):
        field = option.field
        new, old = getattr(asked.settings, field), getattr(job.settings, field)
        if (
            asked.origins[option.name] in UNNAMED
            or field in _NOT_COMPARED
            or _is_same(job, record, field, new)
        ):
            continue
        if field not in _MAY_CHANGE:
            raise InputError(
                f"{short(job.run.store.location)} was started with {option.flag} {spell(old) or 'unset'}, "
                f"and --resume cannot change that to {spell(new)}. --from starts a new run from its weights."
            )
        changes[field] = new
    if changes.keys() & LIMITS:  # or an old limit would end the run again at once
        changes |= {name: getattr(asked.settings, name) for name in LIMITS}
    if asked.settings.model_metadata and asked.metadata != job.metadata:
        raise InputError(
            f"{asked.settings.model_metadata} is not the model metadata that the run started with."
        )
    return changes


def _is_same(job: TrainingJob, record: Record, field: str, new: Any) -> bool:
    """Files may have moved. A track is known by its waypoints, and code by its name or content."""
    old = getattr(job.settings, field)
    if field == "track":
        pairs = zip(new, old, job.tracks, strict=False)
        return len(new) == len(old) and all(
            name == was or np.array_equal(load_track(name).rows, track.rows) for name, was, track in pairs
        )
    if field == "opponent":
        return portable({field: new}, "")[field] == list(old)
    for option, code in record.code.items():
        if option == field and new and (path := Path(new)).is_absolute():
            kept = [job.run.store.get(version.file) for version in code.versions]
            return read_bytes(path, MAX_BYTES) in kept or path.name in (Path(old).name, REWARD)
    return bool(new == old)


def _choose_code(run: Run, record: Record, option: CodeOption, named: Path | None) -> tuple[Path, bool]:
    """The file to run, and whether the run has yet to keep it with the files that it uses."""
    code, folder = record.code[option], inputs_folder(run.store)
    original = named or code.original(folder)
    if not code.versions:
        return original or Path(record.settings[option]), True
    if original and code.is_edited(folder, original):
        log.warning(
            "Note: %s has changed. The new version is used, and the run keeps both.", short(str(original))
        )
        return original, True
    return code.newest(folder, original), record.format_version < FORMAT_VERSION


def _try(job: TrainingJob, record: Record, option: CodeOption) -> CodeFiles:
    settings = job.settings
    path = Path(getattr(settings, option))
    if option == "cues":
        training_of(settings.algorithm).check_inputs(settings, job.metadata)
        return CodeFiles.read(path, {})
    trial = try_reward(settings, job.metadata, job.tracks, training_rules(settings, job.tracks))
    assert trial
    for note in trial.notes:
        log.warning("Note: %s", note)
    files = CodeFiles.read(path, trial.files)
    check_room_for_reward(job.run, record, files)
    return files
