"""A run's record of what it was asked for: its resolved settings, and copies of its input files."""

import hashlib
import importlib.metadata
import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from racecar_rl.cache import cache_folder
from racecar_rl.errors import InputError
from racecar_rl.policy.model import Model
from racecar_rl.settings.hyperparameters import hyperparameters_json
from racecar_rl.settings.metadata import ModelMetadata, parse_metadata
from racecar_rl.settings.params import run_params
from racecar_rl.settings.paths import absolute
from racecar_rl.settings.record import (
    FORMAT_VERSION,
    METADATA,
    PARAMS,
    REWARD,
    SETTINGS,
    CodeOption,
    Record,
    WorkerPlan,
    check_version,
    parse_record,
    portable,
    track_key,
)
from racecar_rl.settings.storage import S3
from racecar_rl.settings.text import is_file, read_bytes
from racecar_rl.settings.training import TrainingSettings
from racecar_rl.store.checkpoint import Checkpoint, decode, encode
from racecar_rl.store.code import CodeFiles, add_version, source_of
from racecar_rl.store.interface import Store
from racecar_rl.store.local import LocalStore
from racecar_rl.store.run import Run
from racecar_rl.track.load import MAX_FILE_SIZE, load_track, stored_track
from racecar_rl.track.track import Track

_INPUTS = re.compile(
    r"settings\.json|training_params[^/]*\.yaml|reward_function\.py"
    r"|((custom_files|model|ip)/)?(model_metadata|hyperparameters)\.json"
    r"|(tracks|rewards|cues|opponents)(/[^./][^/]*)+"
)


def store_inputs(
    run: Run,
    settings: TrainingSettings,
    metadata: ModelMetadata,
    tracks: Sequence[Track],
    plans: Sequence[WorkerPlan],
    code: Mapping[CodeOption, CodeFiles],
    opponents: Sequence[Model] = (),
) -> None:
    """The settings come first, since they mark the folder as a run, and the metadata last."""
    values = settings.model_dump(mode="json", by_alias=True) | {"cues": None}  # or a copy's key, below
    record = Record(
        written_by=_release(),
        tracks=[track.name for track in tracks],
        workers=list(plans),
        settings=portable(values, run.store.location),
    )
    run.put_json(SETTINGS, record.model_dump(mode="json"))
    for key, track in zip(record.track_keys(), tracks, strict=True):
        buffer = io.BytesIO()
        np.save(buffer, track.rows)
        run.store.put(key, buffer.getvalue())
    for key, model in zip(record.opponent_keys().values(), opponents, strict=True):
        run.store.put(key, encode(Checkpoint(model, {})))
    for option, files in code.items():
        add_version(run, record, option, files, 0)
        record.code[option].source = source_of(Path(getattr(settings, option)), run)
    store_record(run, record)
    if "reward" in code:
        run.store.put(REWARD, code["reward"].content)
    run.put_json(METADATA, metadata.to_json())


def store_record(run: Run, record: Record) -> None:
    """In today's format, and under DeepRacer's keys too."""
    run.put_json(SETTINGS, record.model_dump(mode="json") | {"format_version": FORMAT_VERSION})
    run.store.put(PARAMS, yaml.safe_dump(run_params(record)).encode())
    run.put_json("ip/hyperparameters.json", hyperparameters_json(record.in_force(run.store.location)))


def load_record(run: Run) -> Record:
    return parse_record(run.get_json(SETTINGS), run.store.location)


def stored_plans(run: Run) -> list[WorkerPlan]:
    return load_record(run).workers


def stored_settings(run: Run) -> TrainingSettings:
    return load_record(run).in_force(run.store.location)


def stored_metadata(run: Run) -> ModelMetadata:
    metadata = parse_metadata(run.get_json(METADATA), run.store.where(METADATA))
    return replace(metadata, car=stored_settings(run).car_of(metadata.version))


def stored_tracks(run: Run) -> list[Track]:
    """Empty for a folder that holds only checkpoints."""
    record = stored_record(run) or {"tracks": []}
    if not isinstance(record, dict) or not isinstance(record.get("tracks"), list):
        raise InputError(f"{run.store.where(SETTINGS)} is damaged: it lists no tracks.")
    tracks = []
    for number, name in enumerate(map(str, record["tracks"])):
        key = track_key(number, name)
        if (data := run.store.get(key)) is None:
            raise InputError(f"{run.store.where(key)} is missing. Name a track with --track.")
        tracks.append(stored_track(data, name, run.store.where(key)))
    # A run that names no car is of format version 1, in which every track had the same colours.
    has_looks = isinstance(settings := record.get("settings"), dict) and settings.get("car")
    return tracks if has_looks else [replace(track, look="") for track in tracks]


def stored_opponents(run: Run) -> list[Model]:
    keys = load_record(run).opponent_keys().values()
    return [decode(run.store.get(key) or b"", run.store.where(key)).model for key in keys]


def open_track(name: str) -> Track:
    """Any track. A run's own copy is taken as it trained, whatever a new file would be held to."""
    path = Path(name)
    if not (path.match("tracks/*/*.npy") and is_file(path.parents[2] / SETTINGS)):
        return load_track(name)
    return stored_track(read_bytes(path, MAX_FILE_SIZE), path.stem, name)


def stored_record(run: Run) -> Any:
    """All of settings.json, checked for its version alone. None if there is no such file."""
    record = run.get_json(SETTINGS)
    check_version(record, run.store.where(SETTINGS))
    return record


def inputs_folder(store: Store) -> Path:
    """A folder with a model's settings and inputs: its own, or for one on S3 a copy in the user's cache."""
    if not store.location.startswith(S3):
        return absolute(store.location)
    files = {key: store.get(key) or b"" for key in store.list() if _INPUTS.fullmatch(key)}
    digest = hashlib.sha256(
        b"".join(key.encode() + hashlib.sha256(data).digest() for key, data in files.items())
    )
    copy = LocalStore(cache_folder() / "inputs" / digest.hexdigest()[:16])
    for key, data in files.items():
        copy.put(key, data)
    return copy.folder


def _release() -> str | None:
    """None for sources that were never installed."""
    try:
        return importlib.metadata.version("racecar_rl")
    except importlib.metadata.PackageNotFoundError:
        return None
