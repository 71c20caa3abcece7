"""A run's record of what it was asked for: its resolved settings, and copies of its input files."""

import importlib.metadata
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from racecar_rl.errors import InputError
from racecar_rl.settings.hyperparameters import hyperparameters_json
from racecar_rl.settings.metadata import ModelMetadata, parse_metadata
from racecar_rl.settings.params import params_yaml
from racecar_rl.settings.team import WorkerPlan
from racecar_rl.settings.text import is_file
from racecar_rl.settings.training import TrainingSettings
from racecar_rl.store.run import METADATA, SETTINGS, Run
from racecar_rl.track.load import parse_track
from racecar_rl.track.track import Track

FORMAT_VERSION = 1
REWARD = "reward_function.py"
_OURS = re.compile(
    r"(model|ip|tracks|metrics|mp4|replay|rollouts|profile|tensorboard|evaluation-\d{14}|(\d+/)?training-simtrace)/"
    r"|reward_(output\.log|failure\.json)$"
)


def store_inputs(
    run: Run,
    settings: TrainingSettings,
    metadata: ModelMetadata,
    tracks: Sequence[Track],
    plans: Sequence[WorkerPlan],
) -> None:
    """The settings come first, since they mark the folder as a run."""
    record = {"tracks": [track.name for track in tracks], "workers": [plan._asdict() for plan in plans]}
    store_settings(run, settings, {"format_version": FORMAT_VERSION, "written_by": _release()} | record)
    for number, track in enumerate(tracks):
        buffer = io.BytesIO()
        np.save(buffer, track.rows)
        run.store.put(_track_key(number, track.name), buffer.getvalue())
    if is_file(Path(settings.reward)):
        run.store.put(REWARD, Path(settings.reward).read_bytes())
    run.put_json(METADATA, metadata.to_json())


def store_settings(run: Run, settings: TrainingSettings, record: dict[str, Any] | None = None) -> None:
    values = settings.model_dump(mode="json", by_alias=True)
    run.put_json(SETTINGS, (record or stored_record(run)) | {"settings": values})
    run.store.put("training_params.yaml", yaml.safe_dump(params_yaml(settings)).encode())
    run.put_json("ip/hyperparameters.json", hyperparameters_json(settings))


def clear_run(run: Run) -> None:
    """Delete what training and racing wrote, and leave the user's own files."""
    if not (run.checkpoints() or _has_our_settings(run)):
        raise InputError(f"{run.store.location} is not empty, and is not a run. Choose another --out.")
    for key in filter(_OURS.match, run.store.list()):
        run.store.delete(key)


def _has_our_settings(run: Run) -> bool:
    """Other programs write files of that name too."""
    with suppress(InputError, TypeError):
        return {"format_version", "settings"} <= set(run.get_json(SETTINGS))
    return False


def stored_plans(run: Run) -> list[WorkerPlan]:
    with _reading(run) as record:
        return [WorkerPlan(**plan) for plan in record["workers"]]


def stored_settings(run: Run) -> TrainingSettings:
    with _reading(run) as record:
        return TrainingSettings.model_validate(record["settings"])


def stored_metadata(run: Run) -> ModelMetadata:
    return parse_metadata(run.get_json(METADATA), run.store.where(METADATA))


def stored_tracks(run: Run) -> list[Track]:
    """Empty for a folder that holds only checkpoints."""
    record = stored_record(run) or {"tracks": []}
    if not isinstance(record, dict) or not isinstance(record.get("tracks"), list):
        raise InputError(f"{run.store.where(SETTINGS)} is damaged: it lists no tracks.")
    tracks = []
    for number, name in enumerate(map(str, record["tracks"])):
        key = _track_key(number, Path(name).name)
        if (data := run.store.get(key)) is None:
            raise InputError(f"{run.store.where(key)} is missing. Name a track with --track.")
        tracks.append(parse_track(data, name, run.store.where(key)))
    return tracks


def stored_record(run: Run) -> Any:
    """All of settings.json, checked for its version alone. None if there is no such file."""
    record = run.get_json(SETTINGS)
    if isinstance(record, dict) and (version := record.get("format_version")) not in (None, FORMAT_VERSION):
        raise InputError(f"{run.store.where(SETTINGS)} has format version {version}. Upgrade racecar_rl.")
    return record


@contextmanager
def _reading(run: Run) -> Iterator[Any]:
    try:
        yield stored_record(run)
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"{run.store.where(SETTINGS)} is damaged, or was written by a later version."
        ) from error


def _release() -> str | None:
    """None for sources that were never installed."""
    try:
        return importlib.metadata.version("racecar_rl")
    except importlib.metadata.PackageNotFoundError:
        return None


def _track_key(number: int, name: str) -> str:
    return f"tracks/{number}/{name}.npy"
